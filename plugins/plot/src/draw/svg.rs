//! Writes shapes through plotters' SVG backend, and adds what that lacks: a physical size,
//! dashes, clipping and raised digits.

use ddpipe_plugin::{Error, Result};
use plotters::prelude::{DrawingBackend, FontStyle, FontTransform, IntoFont, RGBAColor, SVGBackend};
use plotters::style::Color;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::shape::{Pen, Rect, Shape, Spot};
use super::text::{Align, SCRIPT, Text};
use crate::chart::Colour;
use crate::keys::Dash;
use crate::wording::{LOWERED, PLAIN, RAISED, transpose};

/// plotters has only whole coordinates, so it draws this many to a point and the viewBox shrinks them.
const FINENESS: f64 = 20.0;
const FONTS: &str = "Helvetica, Arial, Liberation Sans, sans-serif";
/// plotters divides a font's size by this.
const FONT_FACTOR: f64 = 1.24;
/// From the middle of a digit up to where plotters takes a line's top to be, in ems.
const TO_TOP: f64 = 0.41;

pub struct Page {
    pub width: f64,
    pub height: f64,
    pub shapes: Vec<Shape>,
}

impl Page {
    pub fn to_svg(&self) -> Result<String> {
        let Self { width, height, .. } = *self;
        let (right, bottom) = fine((width, height));
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.2}pt\" height=\"{height:.2}pt\" \
             viewBox=\"0 0 {right} {bottom}\" stroke-linejoin=\"round\">\n"
        );
        write(&Shape::Area(Rect::new((0.0, 0.0), width, height).corners(), Colour::WHITE, 1.0), &mut svg)?;
        self.shapes.iter().try_for_each(|shape| write(shape, &mut svg))?;
        Ok(svg + "</svg>\n")
    }
}

fn units(length: f64) -> i32 {
    (length * FINENESS).round() as i32
}

fn fine((x, y): Spot) -> (i32, i32) {
    (units(x), units(y))
}

fn paint(colour: Colour, opacity: f64) -> RGBAColor {
    let [_, red, green, blue] = colour.0.to_be_bytes();
    RGBAColor(red, green, blue, opacity)
}

fn write(shape: &Shape, svg: &mut String) -> Result<()> {
    let mut document = String::new();
    let mut backend = SVGBackend::with_string(&mut document, (1, 1));
    let drawn = match shape {
        Shape::Clipped(rect, shapes) => return clip(rect, shapes, svg),
        Shape::Line(spots, pen) => {
            let style = paint(pen.colour, pen.opacity).stroke_width(units(pen.width) as u32);
            backend.draw_path(spots.iter().copied().map(fine), &style)
        }
        Shape::Area(spots, colour, opacity) => {
            backend.fill_polygon(spots.iter().copied().map(fine), &paint(*colour, *opacity).filled())
        }
        Shape::Dot(centre, radius, colour) => {
            backend.draw_circle(fine(*centre), units(*radius) as u32, &paint(*colour, 1.0).filled(), true)
        }
        Shape::Text(text) => {
            let (x, y) = text.anchor;
            let rise = TO_TOP * text.size;
            let (side, turn, top) = match text.align {
                Align::Start => (HPos::Left, FontTransform::None, (x, y - rise)),
                Align::Middle => (HPos::Center, FontTransform::None, (x, y - rise)),
                Align::End => (HPos::Right, FontTransform::None, (x, y - rise)),
                Align::Upwards => (HPos::Center, FontTransform::Rotate270, (x - rise, y)),
            };
            let weight = if text.bold { FontStyle::Bold } else { FontStyle::Normal };
            let font = (FONTS, text.size * FINENESS * FONT_FACTOR, weight).into_font().transform(turn);
            let style = font.color(&paint(text.colour, 1.0)).pos(Pos::new(side, VPos::Top));
            // XML has no way to write these characters.
            let words = text.words.replace(|c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}'), " ");
            backend.draw_text(&words, &style, fine(top))
        }
    };
    drawn.map_err(Error::failure)?;
    drop(backend);
    // plotters puts each tag, and a text's words, on a line of their own.
    match (shape, &document.lines().collect::<Vec<_>>()[..]) {
        (Shape::Text(text), [_, open, words, close, _]) => *svg += &format!("{open}{}{close}\n", scripted(words, text)),
        (Shape::Line(_, pen), [_, line, _]) if pen.dash != Dash::Solid => {
            *svg += &format!("<g {}>{line}</g>\n", dashes(pen))
        }
        (_, [_, element, _]) => svg.extend([element, "\n"]),
        _ => {
            return Err(Error::failure(format!("plotters wrote something unexpected: {document}")));
        }
    }
    Ok(())
}

fn clip(rect: &Rect, shapes: &[Shape], svg: &mut String) -> Result<()> {
    // Named for its geometry, so that figures can share a web page.
    let (corner, size) = (fine((rect.left, rect.top)), fine((rect.width(), rect.height())));
    let id = format!("clip-{}-{}-{}-{}", corner.0, corner.1, size.0, size.1);
    *svg += &format!("<clipPath id=\"{id}\">");
    write(&Shape::Area(rect.corners(), Colour::WHITE, 1.0), svg)?;
    *svg += &format!("</clipPath>\n<g clip-path=\"url(#{id})\">\n");
    shapes.iter().try_for_each(|shape| write(shape, svg))?;
    *svg += "</g>\n";
    Ok(())
}

fn dashes(pen: &Pen) -> String {
    let pattern: &[f64] = match pen.dash {
        Dash::Solid => &[],
        Dash::Dashed => &[4.5, 2.2],
        Dash::Dotted => &[1.2, 1.7],
        Dash::Alternating => &[5.5, 1.8, 1.2, 1.8],
    };
    let lengths: Vec<String> = pattern.iter().map(|&length| units(length).to_string()).collect();
    format!("stroke-dasharray=\"{}\" stroke-dashoffset=\"{}\"", lengths.join(" "), units(pen.phase))
}

/// Sets raised and lowered digits as small plain ones, since few fonts have them all.
fn scripted(escaped: &str, text: &Text) -> String {
    let script = |c: &char| [(RAISED, -0.4), (LOWERED, 0.2)].into_iter().find(|script| script.0.contains(*c));
    let mut markup = String::new();
    let mut height = 0;
    for run in escaped.chars().collect::<Vec<_>>().chunk_by(|a, b| script(a) == script(b)) {
        let words: String = run.iter().collect();
        let shift = script(&run[0]).map_or(0, |script| units(script.1 * text.size));
        let dy = shift - std::mem::replace(&mut height, shift);
        markup += &match script(&run[0]) {
            Some((digits, _)) => {
                let (size, digits) = (units(SCRIPT * text.size), transpose(&words, digits, PLAIN));
                format!("<tspan dy=\"{dy}\" font-size=\"{size}\">{digits}</tspan>")
            }
            // Some viewers drop a plain space at the start of a tspan.
            None if dy != 0 => {
                format!("<tspan dy=\"{dy}\">{}</tspan>", words.replacen(' ', "\u{a0}", 1))
            }
            None => words,
        };
    }
    markup
}
