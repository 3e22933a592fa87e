//! Errors that point at what the user typed.

use std::fmt::{self, Display};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use ddpipe_plugin::{Cause, Error};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// A pipeline file, or the argument of one `--set`.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// What the paths in it are relative to.
    pub folder: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Span {
    pub fn error(&self, message: impl Display) -> Problem {
        self.blame(Error::input(message))
    }

    pub fn blame(&self, error: Error) -> Problem {
        Problem { span: Some(self.clone()), ..error.into() }
    }

    pub fn unknown(&self, what: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Problem {
        self.blame(Error::unknown(what, name, known))
    }

    pub fn within(&self, range: Range<usize>) -> Self {
        Self { source: self.source.clone(), range }
    }

    /// As much as lies on its first line, which is enough to find it by.
    fn first_line(&self) -> Range<usize> {
        let text = &self.source.text;
        let start = text.floor_char_boundary(self.range.start);
        let end = text.floor_char_boundary(self.range.end).max(start);
        start..text[start..end].find(['\r', '\n']).map_or(end, |length| start + length)
    }
}

/// An error, with the place that caused it.
#[derive(Debug)]
pub struct Problem {
    pub cause: Cause,
    pub message: String,
    span: Option<Span>,
    note: Option<String>,
}

impl Problem {
    /// Says what was being done, unless something nearer the cause already has.
    pub(crate) fn during(mut self, note: impl FnOnce() -> String) -> Self {
        self.note.get_or_insert_with(note);
        self
    }

    pub(crate) fn render(&self, renderer: Renderer) -> String {
        let snippet = self.span.as_ref().map(|span| {
            let mark = AnnotationKind::Primary.span(span.first_line());
            Snippet::source(&span.source.text).path(&span.source.name).annotation(mark)
        });
        let group = Group::with_title(Level::ERROR.primary_title(&self.message))
            .elements(snippet)
            .elements(self.note.iter().map(|note| Level::NOTE.message(note)));
        renderer.render(&[group])
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { cause: error.cause, message: error.message, span: None, note: None }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(Renderer::plain()))
    }
}

/// For `map_err`: says what couldn't be done to which file.
pub fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::failure(format!("can't {action} {}: {error}", path.display()))
}

/// Counts an error as the user's, such as a path that they gave.
pub fn as_input(error: Error) -> Error {
    Error { cause: Cause::Input, ..error }
}
