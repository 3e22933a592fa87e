//! The manual's pages, taken apart.

use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

use crate::project::source;

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    /// Each block of code, after its language. Code within a sentence has the language `inline`.
    pub code: Vec<(String, String)>,
    pub links: Vec<String>,
    /// What may follow the `#` of a link to it.
    pub anchors: Vec<String>,
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        let markdown = fs::read_to_string(&path).unwrap();
        let (mut page, mut text) = (Self { path, ..Self::default() }, String::new());
        let mut language = String::new();
        for event in TextMergeStream::new(Parser::new_ext(&markdown, Options::ENABLE_TABLES)) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                    (language, text) = (name.to_string(), String::new());
                }
                Event::Text(more) => text += &more,
                Event::Code(code) => {
                    text += &code;
                    page.code.push(("inline".to_owned(), code.to_string()));
                }
                Event::End(TagEnd::CodeBlock) => page.code.push((language.clone(), text.clone())),
                Event::End(TagEnd::Heading(_)) => {
                    text.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                    page.anchors.push(text.to_lowercase().replace(' ', "-"));
                }
                _ => {}
            }
        }
        page
    }

    pub fn all() -> Vec<Self> {
        let docs = fs::read_dir(source("docs")).unwrap().map(|entry| entry.unwrap().path());
        let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
        docs.chain([source("README.md")]).map(Self::read).collect()
    }

    pub fn blocks<'a>(&'a self, languages: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.code.iter().filter(|(language, _)| languages.contains(&language.as_str())).map(|(_, code)| code.as_str())
    }
}

/// The words of a shell command, up to any redirection.
pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).expect(line).into_iter().take_while(|word| word != ">").collect()
}
