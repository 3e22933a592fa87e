//! PDF and PNG from a figure's SVG.

use ddpipe_plugin::{Error, Result};
use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::{Options, Tree};

use crate::font;
use crate::keys::{FileFormat, INCH, MILLIMETRES_PER_INCH};

const MOST_PIXELS: f64 = 200e6;

/// The contents of a file in this format.
pub fn convert(svg: &str, format: FileFormat, dpi: f64) -> Result<Vec<u8>> {
    match format {
        FileFormat::Svg => Ok(svg.into()),
        FileFormat::Pdf => {
            svg2pdf::to_pdf(&parse(svg)?, Default::default(), Default::default()).map_err(Error::failure)
        }
        FileFormat::Png => rasterise(&parse(svg)?, dpi),
    }
}

/// In points, with its text set.
fn parse(svg: &str) -> Result<Tree> {
    if let Some(absent) = svg.chars().find(|&c| !c.is_ascii() && font::advance(c).is_none()) {
        return Err(Error::input(format!(
            "the font for PDF and PNG has no `{absent}`; reword that text, or convert the SVG yourself"
        ))
        .at("formats"));
    }
    let mut options = Options { dpi: INCH as f32, ..Options::default() };
    let fonts = options.fontdb_mut();
    [font::REGULAR, font::BOLD].into_iter().for_each(|file| fonts.load_font_data(file.to_vec()));
    fonts.set_sans_serif_family("Arimo");
    Tree::from_str(svg, &options).map_err(Error::failure)
}

fn rasterise(tree: &Tree, dpi: f64) -> Result<Vec<u8>> {
    let scale = dpi / INCH;
    let [width, height] = [tree.size().width(), tree.size().height()].map(|side| (f64::from(side) * scale).round());
    let too_large = || {
        let limit = MOST_PIXELS / 1e6;
        Error::input(format!("this makes {width} × {height} pixels; the limit is {limit} million")).at("dpi")
    };
    let pixmap = (width * height <= MOST_PIXELS).then(|| Pixmap::new(width as u32, height as u32));
    let mut pixmap = pixmap.flatten().ok_or_else(too_large)?;
    // Opaque pixels are the same whether or not they are premultiplied.
    pixmap.fill(Color::WHITE);
    resvg::render(tree, Transform::from_scale(scale as f32, scale as f32), &mut pixmap.as_mut());

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixmap.width(), pixmap.height());
    let per_metre = (1000.0 * dpi / MILLIMETRES_PER_INCH).round() as u32;
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header().map_err(Error::failure)?;
    writer.write_image_data(pixmap.data()).and_then(|()| writer.finish()).map_err(Error::failure)?;
    Ok(file)
}
