//! TOML's syntax errors, and the characters in pasted text that cause them unseen.

use crate::problem::{Problem, Span};

/// What such a character is, and what to type in its place.
fn lookalike(c: char) -> Option<(&'static str, &'static str)> {
    match c {
        '“' | '”' | '„' | '‘' | '’' => Some(("a curly quote", "a straight one")),
        '−' | '–' | '—' => Some(("a dash or minus sign", "a hyphen")),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => Some(("an invisible character", "nothing")),
        _ if c.is_whitespace() && !c.is_ascii() => Some(("a special space", "an ordinary one")),
        _ => None,
    }
}

/// `file` is any span of the text that was parsed.
pub fn explain(error: &toml::de::Error, file: &Span) -> Problem {
    let (text, range) = (&file.source.text, error.span().unwrap_or(0..0));
    if text.contains('\r') && !text.contains('\n') {
        return file.error("its lines end in CR alone; save it with LF or CRLF");
    }
    // The parser points either at the character or at the word that holds it.
    let word_start = text[..text.floor_char_boundary(range.start)].rfind([' ', '\t', '\n']).unwrap_or(0);
    let near = text[word_start..].char_indices().map(|(offset, c)| (word_start + offset, c));
    for (place, c) in near.take_while(|&(place, _)| place <= range.end) {
        if let Some((what, instead)) = lookalike(c) {
            let message = format!("this is {what} (U+{:04X}); replace it with {instead}", u32::from(c));
            return file.within(place..place + c.len_utf8()).error(message);
        }
    }
    file.within(range).error(error.message())
}
