//! The embedded fonts.
//!
//! They are Arimo 1.33, which has Helvetica's widths, under the licence in `fonts/OFL.txt`.
//! They were cut down with fontTools' `pyftsubset --no-hinting --layout-features=''
//! --notdef-outline --name-IDs='*'`: the bold to a panel's letter, and the regular to
//! `--unicodes=20-7E,A0-17F,370-3CE,400-45F,2010-2044,20AC,2113,2190-2195,2202-2265`.

use std::sync::LazyLock;

use ttf_parser::Face;

pub const REGULAR: &[u8] = include_bytes!("fonts/Arimo-Regular.ttf");
pub const BOLD: &[u8] = include_bytes!("fonts/Arimo-Bold.ttf");

static FACE: LazyLock<Face> = LazyLock::new(|| Face::parse(REGULAR, 0).expect("the embedded font is sound"));

/// A character's width as a share of the text's size, if the regular font has it.
pub fn advance(c: char) -> Option<f64> {
    let units = FACE.glyph_hor_advance(FACE.glyph_index(c)?)?;
    Some(f64::from(units) / f64::from(FACE.units_per_em()))
}
