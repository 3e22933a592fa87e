//! Data sets, generators and their transformations.

mod digits;
mod gaussian_linear;
mod label_noise;
mod subset;
mod validation_split;

ddpipe_plugin::bundled_plugin!(
    node digits::Digits,
    node gaussian_linear::GaussianLinear,
    node label_noise::LabelNoise,
    node validation_split::ValidationSplit,
);
