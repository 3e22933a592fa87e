use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use ddpipe_plugin::prelude::*;
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::files::{self, bad, unreadable};
use crate::holdout::Holdout;
use crate::standardise;
use crate::subset::subset;

const MAX_BYTES: usize = 1 << 33;
/// Of one image, on disk and decoded.
const MAX_IMAGE_BYTES: u64 = 1 << 29;

/// Your own PNG and JPEG images, in a subfolder for each class.
///
/// Classes are numbered in the order of their names. Photos are turned upright, and transparency is ignored. Each
/// channel is standardised by its mean and deviation in the training split.
#[derive(Deserialize, JsonSchema)]
pub struct ImageFolder {
    /// The folder that holds the classes' folders.
    path: File,
    /// `[height, width]`. Each image is cropped to these proportions about its centre, then scaled. Without it, all
    /// must be of one size.
    #[schemars(inner(range(min = 1, max = 4096)))]
    size: Option<[u32; 2]>,
    /// Whether to make one grey channel, and not red, green and blue.
    #[serde(default)]
    grey: bool,
    #[serde(flatten)]
    holdout: Holdout,
}

/// The images of each class, by the name of its folder.
type Classes = BTreeMap<PathBuf, Vec<PathBuf>>;

impl Node for ImageFolder {
    const NAME: &str = "image_folder";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        let root = &self.path.0;
        let classes = list(root).map_err(|error| error.at("path"))?;
        let names: Vec<&PathBuf> = classes.keys().collect();
        if names.len() < 2 {
            return Err(bad(root, "needs a folder of images for each of two or more classes").at("path"));
        }
        if let Some(name) = names.iter().find(|name| name.as_os_str().eq_ignore_ascii_case("train"))
            && names.len() <= 3
            && classes[*name].iter().all(|image| image.parent() != Some(&root.join(name)))
        {
            let cause = "holds splits, not classes; point `path` and `test_path` at its subfolders";
            return Err(bad(root, cause).at("path"));
        }
        let mut examples = label(root, &classes, &names)?;
        let own = examples.len();
        if let Some(File(root)) = &self.holdout.test_path {
            let test = list(root).and_then(|classes| label(root, &classes, &names));
            examples.extend(test.map_err(|error| error.at("test_path"))?);
        }
        let [train, test] = self.holdout.divide(own, examples.len())?;

        let (paths, labels): (Vec<PathBuf>, Vec<u32>) = examples.into_iter().unzip();
        let targets = Array::new(host, [labels.len()], &labels);
        let all = Split { inputs: self.inputs(&paths, host)?, rows: None, targets };
        let splits = [subset(&all, &train, host)?, subset(&all, &test, host)?];
        standardise::images(splits, names.len(), files::title(root), host)
    }
}

impl ImageFolder {
    fn inputs(&self, paths: &[PathBuf], host: &dyn Host) -> Result<Array> {
        let first = self.read(&paths[0])?;
        let (channels, height, width) = (if self.grey { 1 } else { 3 }, first.height(), first.width());
        let shape = [paths.len(), channels, height as usize, width as usize];
        let outline = Array::outline(Dtype::U8, shape);
        if outline.elements() > MAX_BYTES {
            let message = format!("images of {shape:?} are past the limit of {MAX_BYTES} bytes; give a smaller `size`");
            return Err(Error::input(message).at("size"));
        }
        if host.checking() {
            return Ok(outline);
        }
        let fill = |(planes, path): (&mut [u8], &PathBuf)| {
            let image = self.read(path)?;
            if (image.height(), image.width()) != (height, width) {
                let (other, first) = (format!("{}×{}", image.height(), image.width()), paths[0].display());
                return Err(bad(path, format!("is {other}, but {first} is {height}×{width}; set `size`")));
            }
            for (channel, plane) in planes.chunks_mut(planes.len() / channels).enumerate() {
                let pixels = image.as_bytes().chunks(channels);
                plane.iter_mut().zip(pixels).for_each(|(value, pixel)| *value = pixel[channel]);
            }
            Ok(())
        };
        let mut failure = None;
        let array = Array::filled(host, shape, |bytes| {
            let images = bytes.par_chunks_mut(outline.elements() / paths.len()).zip(paths);
            failure = images.map(fill).find_map_first(Result::err);
        });
        failure.map_or(Ok(array), Err)
    }

    /// An image at its final size, with a byte for each channel.
    fn read(&self, path: &Path) -> Result<DynamicImage> {
        let file = BufReader::new(files::open(path, MAX_IMAGE_BYTES)?);
        let image = decode(ImageReader::new(file))
            .map_err(|error| bad(path, format!("can't be read as a PNG or JPEG image: {error}")))?;
        let image: DynamicImage = if self.grey { image.into_luma8().into() } else { image.into_rgb8().into() };
        let Some([height, width]) = self.size else { return Ok(image) };
        // Cropping first keeps a very narrow image from being scaled to a huge one.
        let scale = (f64::from(image.height()) / f64::from(height)).min(f64::from(image.width()) / f64::from(width));
        let [rows, columns] = [height, width].map(|side| (f64::from(side) * scale).round().max(1.0) as u32);
        let (left, top) = ((image.width() - columns) / 2, (image.height() - rows) / 2);
        Ok(image.crop_imm(left, top, columns, rows).resize_exact(width, height, FilterType::Triangle))
    }
}

fn decode(reader: ImageReader<BufReader<std::fs::File>>) -> ImageResult<DynamicImage> {
    let mut decoder = reader.with_guessed_format()?.into_decoder()?;
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MAX_IMAGE_BYTES);
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// Finds images of any format, so that one that can't be read is reported and not left out.
fn list(root: &Path) -> Result<Classes> {
    let visible = |entry: &DirEntry| {
        let name = entry.file_name();
        !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX"
    };
    let is_image = |path: &Path| {
        path.extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("heic") || ImageFormat::from_extension(ending).is_some())
    };
    let mut classes = Classes::new();
    let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(visible) {
        let entry = entry.map_err(|error| unreadable(root, error))?;
        if entry.file_type().is_dir() || !is_image(entry.path()) {
            continue;
        }
        let class = entry.path().ancestors().nth(entry.depth() - 1).and_then(Path::file_name);
        let Some(class) = class.filter(|_| entry.depth() > 1) else {
            return Err(bad(entry.path(), "isn't in a class's folder"));
        };
        classes.entry(class.into()).or_default().push(entry.into_path());
    }
    Ok(classes)
}

/// Each image, with the place of its class among `names`.
fn label(root: &Path, classes: &Classes, names: &[&PathBuf]) -> Result<Vec<(PathBuf, u32)>> {
    let mut examples = Vec::new();
    for (class, images) in classes {
        let stranger = |_| bad(&root.join(class), "is a class that `path` doesn't have");
        let label = names.binary_search(&class).map_err(stranger)? as u32;
        examples.extend(images.iter().map(|image| (image.clone(), label)));
    }
    Ok(examples)
}
