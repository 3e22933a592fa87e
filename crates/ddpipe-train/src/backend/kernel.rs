use super::{Expression, Mixed, Wgsl};

/// The work of one launch. Shapes are those of one example; x, y, dx and dy are batched.
#[derive(Clone, Debug, PartialEq)]
pub enum Kernel {
    /// `() → x`, or `(affine) → x`.
    Gather(Gather),
    /// `(operands…) → result`.
    Expression(Expression),
    /// `(x, weight) → y`, or `(x, weight, bias) → y`.
    Conv(Conv),
    /// `(dy, weight) → dx`.
    ConvInputGradient(Conv),
    /// `(x, dy) → dweight`.
    ConvWeightGradient(Conv),
    /// `(x) → moments`, which is `[2, channels]`: the mean and the biased variance over examples
    /// and pixels. It stays accurate when the mean is far larger than the deviation.
    Moments(Planes),
    /// `(x, moments, weight, bias) → y`, or `(x) → y` with no normalisation.
    Norm(Norm),
    /// `(x, dy, moments, weight, bias) → sums`, which is `[2, channels]`: Σ g and Σ g·x̂, the
    /// gradients of the bias and the weight.
    NormSums(Norm),
    /// `(x, dy, moments, weight, bias, sums) → dx`, with
    /// dx = weight / √(variance + ε) · (g − Σ g / n − x̂ · Σ g·x̂ / n) and n = examples · pixels.
    /// With no normalisation, `(x, dy) → g`.
    NormGradient(Norm),
    /// `(tensor, numbers) → tensor`, only for a backend that [runs WGSL](super::Backend::runs_wgsl).
    Wgsl(Wgsl),
    Mixed(Mixed),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Planes {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
}

impl Planes {
    /// Views `[channels]` or `[channels, height, width]`.
    pub fn of(dims: &[usize]) -> Self {
        let size = |axis: usize| dims.get(axis).copied().unwrap_or(1);
        Self { channels: size(0), height: size(1), width: size(2) }
    }

    #[inline]
    pub fn pixels(&self) -> usize {
        self.height * self.width
    }

    #[inline]
    pub fn elements(&self) -> usize {
        self.channels * self.pixels()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Inputs,
    Targets,
}

/// Copies the picked rows into a batch. Inputs are shifted and flipped, with zeros beyond their
/// edges, and then mapped to x·scale + offset; `affine` is `[2, channels]`, the scales first.
/// Targets are copied as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gather {
    pub source: Source,
    /// Whether the rows hold `u8`, and not `f32`.
    pub bytes: bool,
    pub planes: Planes,
}

/// PyTorch's `conv2d`. A linear layer is one on a single pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conv {
    pub input: Planes,
    pub output: Planes,
    /// The weight is `[output.channels, input.channels, kernel[0], kernel[1]]`.
    pub kernel: [usize; 2],
    pub stride: usize,
    pub padding: usize,
}

impl Conv {
    #[inline]
    pub fn taps(&self) -> usize {
        self.kernel[0] * self.kernel[1]
    }
}

/// Batch norm, ReLU and max-pooling in one pass; any of them may be left out.
///
/// x̂ = (x − mean) / √(variance + ε), and y = pool(relu(weight · x̂ + bias)). In the gradient, g is
/// dy at the first largest element of each window, if the ReLU passes it, and zero elsewhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Norm {
    pub input: Planes,
    /// None for no normalisation.
    pub epsilon: Option<f32>,
    pub relu: bool,
    /// `[1, 1]` for no pooling. Rows and columns that fill no window have g = 0.
    pub window: [usize; 2],
}

impl Norm {
    #[inline]
    pub fn output(&self) -> Planes {
        Planes { height: self.input.height / self.window[0], width: self.input.width / self.window[1], ..self.input }
    }
}

impl Kernel {
    /// Its name and shapes, for profiles and errors.
    pub fn label(&self) -> String {
        let planes = |p: &Planes| format!("{}×{}×{}", p.channels, p.height, p.width);
        let conv = |name, c: &Conv| format!("{name} {} → {}", planes(&c.input), planes(&c.output));
        match self {
            Self::Gather(gather) => format!("gather {}", planes(&gather.planes)),
            Self::Expression(expression) if expression.reduce.is_some() => {
                format!("reduce {}", expression.shape)
            }
            Self::Expression(expression) => format!("map {}", expression.shape),
            Self::Conv(c) => conv("conv", c),
            Self::ConvInputGradient(c) => conv("conv input gradient", c),
            Self::ConvWeightGradient(c) => conv("conv weight gradient", c),
            Self::Moments(p) => format!("moments {}", planes(p)),
            Self::Norm(norm) => format!("norm {}", planes(&norm.input)),
            Self::NormSums(norm) => format!("norm sums {}", planes(&norm.input)),
            Self::NormGradient(norm) => format!("norm gradient {}", planes(&norm.input)),
            Self::Wgsl(kernel) => format!("{} {}×{}", kernel.source.file, kernel.rows, kernel.columns),
            Self::Mixed(Mixed::Pack(matrices)) => format!("pack {}", matrices.packed()),
            Self::Mixed(Mixed::Product(pass, c)) => format!("mixed {}", pass.in_f32(*c).label()),
        }
    }

    /// The size of its result for each example, if that is batched.
    pub fn batched_elements(&self) -> Option<usize> {
        match self {
            Self::Gather(gather) => Some(gather.planes.elements()),
            Self::Expression(Expression { reduce: Some(reduce), .. }) => {
                reduce.into.batched.then_some(reduce.into.elements)
            }
            Self::Expression(Expression { shape, .. }) => shape.batched.then(|| shape.elements()),
            Self::Conv(conv) => Some(conv.output.elements()),
            Self::ConvInputGradient(conv) => Some(conv.input.elements()),
            Self::Norm(norm) => Some(norm.output().elements()),
            Self::NormGradient(norm) => Some(norm.input.elements()),
            Self::Mixed(Mixed::Pack(matrices)) => matrices.columns.is_none().then(|| matrices.packed().elements()),
            Self::Mixed(Mixed::Product(pass, conv)) => pass.in_f32(*conv).batched_elements(),
            Self::ConvWeightGradient(_) | Self::Moments(_) | Self::NormSums(_) | Self::Wgsl(_) => None,
        }
    }

    /// The floating-point operations for one example, counting convolutions alone, as if direct.
    pub fn flops(&self) -> f64 {
        match self {
            Self::Conv(c) | Self::ConvInputGradient(c) | Self::ConvWeightGradient(c) => {
                2.0 * c.output.elements() as f64 * (c.input.channels * c.taps()) as f64
            }
            Self::Mixed(Mixed::Product(pass, conv)) => pass.in_f32(*conv).flops(),
            _ => 0.0,
        }
    }
}
