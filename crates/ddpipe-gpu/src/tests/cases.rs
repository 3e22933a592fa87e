//! Launches on awkward shapes.

use ddpipe_plugin::graph::{Binary, Reduction, Shape, Unary, WgslSource};
use ddpipe_train::backend::*;

pub struct Case {
    pub kernel: Kernel,
    pub reads: Vec<Shape>,
    pub write: Shape,
    pub examples: usize,
    pub batch: usize,
    /// For a convolution in mixed precision.
    pub mixed: Option<Mixed>,
}

impl Case {
    /// A batch with room for five more examples than it has, unless they fill whole cache lines.
    fn new(kernel: Kernel, reads: Vec<Shape>, write: Shape, examples: usize) -> Self {
        let batch = if examples.is_multiple_of(32) { examples } else { (examples + 5).next_multiple_of(4) };
        Self { kernel, reads, write, examples, batch, mixed: None }
    }

    pub fn floats(&self, shape: &Shape) -> usize {
        shape.elements() * if shape.batched { self.batch } else { 1 }
    }

    /// Its reads are the first buffers, and it writes the next.
    pub fn plan(&self) -> Plan {
        let launch =
            Launch { kernel: self.kernel.clone(), reads: (0..self.reads.len()).collect(), write: self.reads.len() };
        let mut plan = Plan {
            buffers: self.reads.iter().chain([&self.write]).map(|shape| self.floats(shape)).collect(),
            programs: vec![Program { batch: self.batch, block: self.batch, launches: vec![launch] }],
            scalars: 2,
        };
        if let Some(product @ Mixed::Product(pass, conv)) = self.mixed {
            let Launch { reads, write, .. } = plan.programs[0].launches.remove(0);
            let packed =
                (0..2).zip(pass.tensors(&conv)).flat_map(|(read, matrices)| self.pack(&mut plan, read, matrices));
            let reads = packed.chain(reads.get(2).copied()).collect();
            plan.programs[0].launches.push(Launch { kernel: Kernel::Mixed(product), reads, write });
        }
        plan
    }

    /// Adds the launches that pack a read, and returns the buffers of the result and of its largest magnitude.
    fn pack(&self, plan: &mut Plan, read: BufferId, matrices: Matrices) -> [BufferId; 2] {
        let (largest, packed) = (add_largest(plan, read, self.reads[read].clone()), plan.buffers.len());
        plan.buffers.push(self.floats(&matrices.packed()));
        let kernel = Kernel::Mixed(Mixed::Pack(matrices));
        plan.programs[0].launches.push(Launch { kernel, reads: vec![read, largest], write: packed });
        [packed, largest]
    }
}

/// Adds a launch that finds a tensor's largest magnitude, and returns its buffer.
pub fn add_largest(plan: &mut Plan, read: BufferId, shape: Shape) -> BufferId {
    let code = vec![Instruction::Read(0, view(&shape)), Instruction::Unary(Unary::Abs, 0)];
    let reduce = Some(Reduce { reduction: Reduction::Max, into: view(&Shape::single([1])) });
    let (kernel, write) = (Kernel::Expression(Expression { shape, code, reduce }), plan.buffers.len());
    plan.programs[0].launches.push(Launch { kernel, reads: vec![read], write });
    plan.buffers.push(1);
    write
}

fn images(planes: Planes) -> Shape {
    Shape::batched([planes.elements()])
}

/// All three passes.
pub fn conv(
    input: [usize; 3],
    channels: usize,
    kernel: [usize; 2],
    stride: usize,
    padding: usize,
    examples: usize,
) -> [Case; 3] {
    let extent = |size, kernel| (size + 2 * padding - kernel) / stride + 1;
    let input = Planes::of(&input);
    let output = Planes { channels, height: extent(input.height, kernel[0]), width: extent(input.width, kernel[1]) };
    let conv = Conv { input, output, kernel, stride, padding };
    let weight = Shape::single([channels * input.channels * conv.taps()]);
    let bias = (examples % 2 == 1).then(|| Shape::single([channels]));
    let forward = [images(input), weight.clone()].into_iter().chain(bias).collect();
    [
        Case::new(Kernel::Conv(conv), forward, images(output), examples),
        Case::new(Kernel::ConvInputGradient(conv), vec![images(output), weight.clone()], images(input), examples),
        Case::new(Kernel::ConvWeightGradient(conv), vec![images(input), images(output)], weight, examples),
    ]
}

pub fn convolutions() -> Vec<Case> {
    [
        conv([3, 8, 8], 8, [3, 3], 1, 1, 32),
        conv([16, 5, 7], 32, [3, 3], 1, 1, 7),
        conv([5, 7, 6], 11, [3, 3], 2, 1, 6),
        conv([8, 8, 8], 16, [1, 1], 2, 0, 3),
        conv([2, 9, 11], 3, [2, 5], 2, 3, 1),
        conv([2, 10, 9], 5, [4, 2], 3, 2, 5),
        conv([3, 8, 9], 4, [7, 7], 1, 3, 2),
        conv([2, 9, 9], 2, [3, 7], 2, 0, 2),
        conv([3, 2, 3], 2, [1, 1], 1, 1, 2),
        conv([64, 3, 2], 64, [1, 1], 1, 0, 64),
        conv([70, 1, 1], 10, [1, 1], 1, 0, 37),
        conv([1, 1, 1], 1, [1, 1], 1, 0, 1),
        // Longer sums than a software adapter lets one thread loop for.
        conv([70_000, 1, 1], 2, [1, 1], 1, 0, 1),
        conv([1, 300, 300], 1, [1, 1], 1, 0, 3),
        // Wide enough for Winograd's algorithm.
        conv([64, 4, 4], 128, [3, 3], 1, 1, 32),
        conv([67, 7, 6], 65, [3, 3], 1, 1, 3),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn mixed() -> Vec<Case> {
    let cases = [
        // The weight's gradient is split.
        conv([3, 8, 9], 8, [3, 3], 1, 1, 7),
        conv([2, 10, 9], 5, [4, 2], 3, 2, 6),
        conv([19, 5, 4], 3, [1, 1], 2, 0, 1),
        // Tiles overhang, with either size of block.
        conv([67, 2, 3], 77, [2, 2], 1, 0, 71),
    ];
    cases.into_iter().flatten().map(mix).collect()
}

/// A convolution in mixed precision.
pub fn mix(case: Case) -> Case {
    let product = match case.kernel {
        Kernel::Conv(conv) => Mixed::Product(Pass::Forward, conv),
        Kernel::ConvInputGradient(conv) => Mixed::Product(Pass::InputGradient, conv),
        Kernel::ConvWeightGradient(conv) => Mixed::Product(Pass::WeightGradient, conv),
        _ => unreachable!("these are convolutions"),
    };
    Case { batch: case.batch.next_multiple_of(Matrices::PADDING), mixed: Some(product), ..case }
}

pub fn norms() -> Vec<Case> {
    let mut cases = Vec::new();
    for (dims, window, epsilon, relu, examples) in [
        ([3, 7, 5], [2, 2], Some(1e-5), true, 6),
        ([2, 32, 32], [2, 2], Some(1e-5), true, 32),
        ([2, 33, 31], [1, 1], Some(0.1), true, 21),
        ([5, 1, 1], [1, 1], Some(1e-5), false, 9),
        ([4, 7, 4], [3, 4], None, false, 3),
        ([2, 3, 3], [1, 1], None, true, 2),
    ] {
        let norm = Norm { input: Planes::of(&dims), epsilon, relu, window };
        let (x, y, pair, one) =
            (images(norm.input), images(norm.output()), Shape::single([2, dims[0]]), Shape::single([dims[0]]));
        let statistics = if epsilon.is_some() { vec![pair.clone(), one.clone(), one] } else { Vec::new() };
        let mut reads = [vec![x.clone(), y.clone()], statistics.clone()].concat();
        cases.push(Case::new(Kernel::Norm(norm), [vec![x.clone()], statistics].concat(), y, examples));
        if epsilon.is_some() {
            cases.push(Case::new(Kernel::Moments(norm.input), vec![x.clone()], pair.clone(), examples));
            cases.push(Case::new(Kernel::NormSums(norm), reads.clone(), pair.clone(), examples));
            reads.push(pair);
        }
        cases.push(Case::new(Kernel::NormGradient(norm), reads, x, examples));
    }
    cases
}

pub fn gathers() -> Vec<Case> {
    let gather = |source, bytes, dims: [usize; 3], affine: bool| {
        let (planes, reads) = (Planes::of(&dims), affine.then(|| Shape::single([2, dims[0]])));
        Case::new(Kernel::Gather(Gather { source, bytes, planes }), reads.into_iter().collect(), images(planes), 13)
    };
    vec![
        gather(Source::Inputs, true, [3, 5, 7], true),
        gather(Source::Inputs, false, [2, 4, 3], false),
        gather(Source::Targets, false, [10, 1, 1], false),
    ]
}

/// A plugin's kernel that scales its tensor, which has more rows than one side of a grid.
pub fn plugin() -> Case {
    let text = "fn update(row: u32, thread: u32) { store(thread, load(row, thread) * numbers.scale); }".to_owned();
    let source = WgslSource { file: "scale.wgsl".to_owned(), text, numbers: vec!["scale".to_owned()] };
    let shape = Shape::single([65_537, 2]);
    Case::new(Kernel::Wgsl(Wgsl::new(&source, &shape)), vec![shape.clone(), Shape::single([1])], shape, 1)
}

/// The view of a dense tensor, broadcast along the dimensions of size one.
pub fn view(shape: &Shape) -> View {
    let stride = |axis: usize| {
        if shape.dims[axis] == 1 { 0 } else { shape.dims[axis + 1..].iter().product() }
    };
    View {
        offset: 0,
        strides: (0..shape.dims.len()).map(stride).collect(),
        batched: shape.batched,
        elements: shape.elements(),
    }
}

/// Adds up the result of every kind of instruction.
fn every_instruction(shape: Shape) -> Case {
    use Instruction as I;
    let row = View { offset: 3, ..view(&Shape::single([1, shape.dims[1]])) };
    let mut code = vec![I::Read(0, view(&shape)), I::Read(1, row.clone()), I::Unary(Unary::Abs, 0), I::Literal(-30.0)];
    code.extend([I::Binary(Binary::Less, 0, 1), I::Select(4, 0, 1), I::Binary(Binary::Equal, 0, 5), I::Scalar(1)]);
    code.extend([I::Position(row.clone()), I::Uniform(7, view(&shape)), I::Uniform(u32::MAX, row)]);
    code.extend([Unary::Sqrt, Unary::Log].map(|unary| I::Unary(unary, 2)));
    code.extend(
        [Unary::Negate, Unary::Sign, Unary::Exp, Unary::Relu, Unary::Tanh, Unary::Sigmoid]
            .map(|unary| I::Unary(unary, 0)),
    );
    code.extend([Binary::Subtract, Binary::Multiply, Binary::Maximum].map(|binary| I::Binary(binary, 0, 1)));
    code.extend([I::Binary(Binary::Divide, 0, 3), I::Binary(Binary::Multiply, 3, 3)]);
    code.push(I::Unary(Unary::Tanh, code.len() - 1));
    for term in 0..code.len() - 2 {
        code.push(I::Binary(Binary::Add, term, code.len() - 1));
    }
    let reads = vec![shape.clone(), Shape::single([shape.dims[1] + 3])];
    Case::new(Kernel::Expression(Expression { shape: shape.clone(), code, reduce: None }), reads, shape, 6)
}

fn reduction(reduction: Reduction, shape: Shape, into: Shape, examples: usize) -> Case {
    // Below zero, so that a maximum can't pass by meeting an empty lane.
    let code =
        vec![Instruction::Read(0, view(&shape)), Instruction::Literal(-9.0), Instruction::Binary(Binary::Add, 0, 1)];
    let reduce = Some(Reduce { reduction, into: view(&into) });
    Case::new(Kernel::Expression(Expression { shape: shape.clone(), code, reduce }), vec![shape], into, examples)
}

pub fn expressions() -> Vec<Case> {
    let mut cases = vec![every_instruction(Shape::batched([3, 5])), every_instruction(Shape::single([901, 5]))];
    for kind in [Reduction::Sum, Reduction::Max] {
        cases.extend([
            reduction(kind, Shape::batched([10]), Shape::batched([1]), 7),
            reduction(kind, Shape::batched([]), Shape::single([]), 7),
            reduction(kind, Shape::batched([3, 4, 5]), Shape::batched([3, 1, 5]), 2),
            reduction(kind, Shape::batched([9000, 2]), Shape::batched([1, 2]), 2),
            reduction(kind, Shape::batched([3, 50, 41]), Shape::single([3, 1, 1]), 19),
            reduction(kind, Shape::single([7, 300, 9]), Shape::single([1, 300, 1]), 1),
            reduction(kind, Shape::single([500, 37]), Shape::single([1, 37]), 1),
            reduction(kind, Shape::single([200_001]), Shape::single([1]), 1),
        ]);
    }
    cases
}
