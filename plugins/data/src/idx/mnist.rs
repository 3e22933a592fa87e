use std::path::{Path, PathBuf};

use ddpipe_plugin::prelude::*;

use super::{Idx, finish};
use crate::files::bad;
use crate::mirror::Mirror;
use crate::sizes::{self, Sizes};

const FILES: [&str; 4] =
    ["train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"];

struct Variant {
    title: &'static str,
    /// The folder in which torchvision keeps it, and so do we.
    folder: &'static str,
    url: &'static str,
    /// Of each of the official gzipped `FILES`.
    sha256: [&'static str; 4],
}

const MNIST: Variant = Variant {
    title: "MNIST",
    folder: "MNIST",
    url: "https://storage.googleapis.com/cvdf-datasets/mnist",
    sha256: [
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ],
};

const FASHION: Variant = Variant {
    title: "Fashion-MNIST",
    folder: "FashionMNIST",
    url: "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
    sha256: [
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ],
};

/// MNIST: 60,000 training and 10,000 test digits of 28×28 pixels (Y. LeCun, C. Cortes and C. Burges, 1998).
///
/// Without `path`, it is downloaded on first use to the data folder, which `DDPIPE_DATA` moves. It is standardised
/// by the mean and deviation of the training split.
#[derive(Deserialize, JsonSchema)]
pub struct Mnist(Keys);

/// Fashion-MNIST: 60,000 training and 10,000 test images of clothes, 28×28 pixels (H. Xiao, K. Rasul and R. Vollgraf, 2017).
///
/// It is downloaded and standardised as `mnist` is. Debian's `dataset-fashion-mnist` has it at
/// `path = "/usr/share/datasets/fashion-mnist"`.
#[derive(Deserialize, JsonSchema)]
pub struct FashionMnist(Keys);

impl Node for Mnist {
    const NAME: &str = "mnist";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        self.0.load(&MNIST, host)
    }
}

impl Node for FashionMnist {
    const NAME: &str = "fashion_mnist";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        self.0.load(&FASHION, host)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Keys {
    /// The folder of the four IDX files, gzipped or not, or torchvision's `root`. With it, nothing is downloaded.
    path: Option<File>,
    #[serde(flatten)]
    mirror: Mirror,
    #[serde(flatten)]
    sizes: Sizes,
}

impl Keys {
    fn load(self, variant: &Variant, host: &dyn Host) -> Result<Data> {
        let locate = |file| Ok::<_, Error>(self.locate(variant, file, host)?.map(File));
        let (Some(train_images), Some(train_labels), Some(test_images), Some(test_labels)) =
            (locate(0)?, locate(1)?, locate(2)?, locate(3)?)
        else {
            let splits = [60_000, 10_000].map(|count| sizes::outline(count, [1, 28, 28]));
            return finish(variant.title, splits, 10, &self.sizes, host);
        };
        let idx = Idx { train_images, train_labels, test_images, test_labels, sizes: self.sizes };
        idx.load(variant.title, ["path"; 4], host)
    }

    /// One of `FILES`. While checking, none if it has yet to be downloaded.
    fn locate(&self, variant: &Variant, file: usize, host: &dyn Host) -> Result<Option<PathBuf>> {
        let name = FILES[file];
        if let Some(File(path)) = &self.path {
            let absent = || bad(path, format!("isn't a folder that holds {name} or {name}.gz")).at("path");
            return find(path, variant, name).ok_or_else(absent).map(Some);
        }
        let url = format!("{}/{name}.gz", self.mirror.url(variant.url)?.trim_end_matches('/'));
        self.mirror.fetch(&url, variant.sha256[file], &format!("{}/{name}.gz", variant.folder), host)
    }
}

fn find(root: &Path, variant: &Variant, name: &str) -> Option<PathBuf> {
    let folders = [root.to_owned(), root.join("raw"), root.join(variant.folder).join("raw")];
    // The name inside MNIST's gzip files has a dot, and some programs unpack to that.
    let names = [name.to_owned(), format!("{name}.gz"), name.replace("-idx", ".idx")];
    let mut paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.find(|path| path.is_file())
}
