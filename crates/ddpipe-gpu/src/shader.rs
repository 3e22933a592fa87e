//! The templates in `shaders/`, and the values that make one a shader.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::Wgsl;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        [$((concat!($name, ".wgsl"), include_str!(concat!("../../../shaders/", $name, ".wgsl")))),*]
    };
}

pub const FILES: &[(&str, &str)] = &embedded![
    "common/channel_sums",
    "common/entry",
    "common/expression",
    "common/largest",
    "common/lines",
    "common/packing",
    "common/team",
    "common/windows",
    "common/winograd",
    "conv",
    "conv_mixed",
    "conv_weight_gradient",
    "gather",
    "map",
    "moments",
    "norm",
    "norm_gradient",
    "norm_sums",
    "pack",
    "plugin",
    "pointwise_weight_gradient",
    "reduce",
    "winograd_image",
    "winograd_tiles",
    "winograd_weight_gradient",
    "winograd_weights",
];

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().line_statement_prefix("#").keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the delimiters are distinct"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_loader(|name| Ok(FILES.iter().find(|file| file.0 == name).map(|file| file.1.to_owned())));
    environment
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Float,
    Vector,
    Word,
    Half,
    HalfVector,
}

impl Element {
    /// That of a tensor in f32.
    pub fn of(batched: bool) -> Self {
        if batched { Self::Vector } else { Self::Float }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Half => 2,
            Self::Float | Self::Word => 4,
            Self::HalfVector => 8,
            Self::Vector => 16,
        }
    }

    fn wgsl(self) -> &'static str {
        match self {
            Self::Float => "f32",
            Self::Vector => "vec4f",
            Self::Word => "u32",
            Self::Half => "f16",
            Self::HalfVector => "vec4h",
        }
    }
}

/// A template with its values, which identifies a pipeline.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shader {
    pub template: &'static str,
    /// Integers among these become WGSL constants too.
    pub values: BTreeMap<&'static str, Value>,
    /// Each buffer's name, and what it is an array of.
    pub operands: Vec<(String, Element)>,
    /// How many of the operands, at the end, are written.
    pub outputs: usize,
    /// The plugin's kernel that the template binds, if it binds one.
    pub plugin: Option<Wgsl>,
}

impl Shader {
    pub fn render(&self) -> Result<String> {
        let values = || self.values.iter().map(|(&name, value)| (name, value.clone()));
        let constants: Value = values().filter(|(_, value)| value.is_integer()).collect();
        let operands = self.operands.iter().map(|(name, element)| (name.clone(), element.wgsl(), element.bytes()));
        let shared = [("constants", constants), ("operands", operands.collect()), ("outputs", self.outputs.into())];
        let context = Value::from_pairs(values().chain(shared));
        let render = |name| TEMPLATES.get_template(&format!("{name}.wgsl"))?.render(context.clone());
        let source = render(self.template).and_then(|own| match &self.plugin {
            Some(kernel) => Ok(kernel.shader(&own)),
            None => Ok(own + &render("common/entry")?),
        });
        source.map_err(|error| Error::failure(format!("can't write the shader `{}`: {error:#}", self.template)))
    }
}
