//! One run of one shader.

use std::collections::BTreeMap;

use ddpipe_train::backend::Source;
use minijinja::Value;

use crate::shader::{Element, Shader};
use crate::step::HEADER_WORDS;

/// WebGPU's limit on workgroups in a dimension.
const GRID_SIDE: usize = 65_535;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// One of the plan's buffers, or of the scratch buffers that follow them.
    Buffer(usize),
    Page(Source, usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub place: Place,
    /// How far into a member's copy the shader goes.
    pub floats: usize,
    /// Whether it reads only a few of those.
    pub sparse: bool,
}

#[derive(Clone, Debug)]
pub struct Dispatch {
    pub shader: Shader,
    pub operands: Vec<Operand>,
    pub grid: [u32; 2],
}

impl Dispatch {
    pub fn new(template: &'static str, groups: usize, threads: usize) -> Self {
        let rows = groups.div_ceil(GRID_SIDE).max(1);
        let width = groups.div_ceil(rows);
        let shader = Shader { template, values: BTreeMap::new(), operands: Vec::new(), outputs: 1, plugin: None };
        Self { shader, operands: Vec::new(), grid: [width as u32, rows as u32] }.with([
            ("GROUPS", groups),
            ("GRID_WIDTH", width),
            ("THREADS", threads),
            ("HEADER_WORDS", HEADER_WORDS),
        ])
    }

    /// With a thread for each of `ITEMS`.
    pub fn covering(template: &'static str, items: usize) -> Self {
        const THREADS: usize = 128;
        Self::new(template, items.div_ceil(THREADS), THREADS).with([("ITEMS", items)])
    }

    pub fn with(mut self, values: impl IntoIterator<Item = (&'static str, impl Into<Value>)>) -> Self {
        self.shader.values.extend(values.into_iter().map(|(name, value)| (name, value.into())));
        self
    }

    /// Binds a buffer. The last one bound is the output.
    pub fn bind(mut self, name: &str, element: Element, buffer: usize, count: usize) -> Self {
        self.shader.operands.push((name.to_owned(), element));
        self.operands.push(Operand {
            place: Place::Buffer(buffer),
            floats: element.bytes() * count / 4,
            sparse: false,
        });
        self
    }

    pub fn floats(self, name: &'static str, buffer: usize, count: usize) -> Self {
        self.bind(name, Element::Float, buffer, count)
    }

    pub fn vectors(self, name: &'static str, buffer: usize, count: usize) -> Self {
        self.bind(name, Element::Vector, buffer, count)
    }

    pub fn floats_if_any(self, name: &'static str, buffer: Option<usize>, count: usize) -> Self {
        match buffer {
            Some(buffer) => self.floats(name, buffer, count),
            None => self,
        }
    }

    /// Notes that little is read of the buffer just bound.
    pub fn sparsely(mut self) -> Self {
        self.operands.last_mut().expect("one is bound").sparse = true;
        self
    }

    /// Makes outputs of the last `count` buffers.
    pub fn outputs(mut self, count: usize) -> Self {
        self.shader.outputs = count;
        self
    }

    /// Binds the data's rows, as the first operand.
    pub fn rows(mut self, source: Source) -> Self {
        self.shader.operands.push(("rows".to_owned(), Element::Word));
        self.operands.push(Operand { place: Place::Page(source, 0), floats: 0, sparse: true });
        self
    }

    /// Itself, once for each page if it reads the data.
    pub fn for_each_page(&self, pages: impl Fn(Source) -> usize) -> Vec<Self> {
        let Place::Page(source, _) = self.operands[0].place else { return vec![self.clone()] };
        let on_page = |page| {
            let mut dispatch = self.clone().with([("PAGE", page)]);
            dispatch.operands[0].place = Place::Page(source, page);
            dispatch
        };
        (0..pages(source)).map(on_page).collect()
    }
}
