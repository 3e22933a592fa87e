//! Data sets, generators and their transformations.

mod cifar;
mod digits;
mod download;
mod files;
mod gaussian_linear;
mod holdout;
mod idx;
mod image_folder;
mod label_noise;
mod mirror;
mod npz;
mod resample;
mod sheet;
mod sizes;
mod standardise;
mod subset;
mod table;
mod validation_split;

ddpipe_plugin::bundled_plugin!(
    node digits::Digits,
    node cifar::Cifar10,
    node cifar::Cifar100,
    node idx::Mnist,
    node idx::FashionMnist,
    node idx::Idx,
    node npz::Npz,
    node image_folder::ImageFolder,
    node table::Csv,
    node table::Results,
    node gaussian_linear::GaussianLinear,
    node label_noise::LabelNoise,
    node validation_split::ValidationSplit,
    node resample::Resample,
);
