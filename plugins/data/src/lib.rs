//! Data sets, generators and their transformations.

mod cifar;
mod digits;
mod download;
mod gaussian_linear;
mod label_noise;
mod npz;
mod resample;
mod subset;
mod validation_split;

ddpipe_plugin::bundled_plugin!(
    node digits::Digits,
    node cifar::Cifar10,
    node cifar::Cifar100,
    node npz::Npz,
    node gaussian_linear::GaussianLinear,
    node label_noise::LabelNoise,
    node validation_split::ValidationSplit,
    node resample::Resample,
);
