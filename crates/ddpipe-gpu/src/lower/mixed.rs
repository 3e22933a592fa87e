//! Convolutions on cooperative matrices, and the packing of their operands.

use ddpipe_plugin::{Error, Result};
use ddpipe_train::backend::{BufferId, Conv, Matrices, Mixed, Pass};

use super::{Dispatch, Lowering, Scratch};
use crate::shader::Element;
use crate::target::MatrixUnit;

/// Sixteen blocks of sums take 128 registers in each of 32 threads.
const MOST_BLOCKS: usize = 4;
/// A weight's gradient is split until it has this many workgroups, or each has few products left.
const ENOUGH_GROUPS: usize = 1024;
const FEW_PRODUCTS: usize = 32;

/// How many tiles cover `blocks` most evenly, and the blocks in each.
fn tiles(blocks: usize) -> (usize, usize) {
    let tiles = blocks.div_ceil(MOST_BLOCKS);
    (tiles, blocks.div_ceil(tiles))
}

impl Lowering {
    /// A forward pass can give the `moments` of its result too.
    pub(super) fn mixed(
        &mut self,
        kernel: Mixed,
        reads: &[BufferId],
        result: BufferId,
        moments: Option<BufferId>,
    ) -> Result<()> {
        let unit = self.target.matrices.filter(|_| self.batch().is_multiple_of(Matrices::PADDING));
        match (unit, kernel, reads) {
            (Some(unit), Mixed::Pack(matrices), &[source, largest]) => {
                self.pack(unit, matrices, source, largest, result)
            }
            (Some(unit), Mixed::Product(pass, conv), [_, _, _, _, ..]) => {
                self.pass(unit, pass, &conv, reads, result, moments)
            }
            _ => return Err(Error::failure("a launch in mixed precision doesn't suit this GPU")),
        }
        Ok(())
    }

    fn columns(&self, matrices: Matrices) -> usize {
        matrices.columns.unwrap_or(self.batch())
    }

    /// How many blocks each matrix has, down and across.
    fn blocks(&self, unit: MatrixUnit, matrices: Matrices) -> [usize; 2] {
        [matrices.rows, self.columns(matrices)].map(|size| size.next_multiple_of(Matrices::PADDING) / unit.side)
    }

    fn halves(&self, matrices: Matrices) -> usize {
        let packed = matrices.packed();
        2 * packed.elements() * if packed.batched { self.batch() } else { 1 }
    }

    /// Describes a tensor that isn't packed, and returns its element and how many it has.
    fn unpacked(&self, dispatch: Dispatch, unit: MatrixUnit, matrices: Matrices) -> (Dispatch, Element, usize) {
        let ([down, across], columns) = (self.blocks(unit, matrices), self.columns(matrices));
        let dispatch = dispatch
            .with([("MATRICES", matrices.count), ("ROWS", matrices.rows), ("COLUMNS", columns)])
            .with([("SIDE", unit.side), ("BLOCKS_DOWN", down), ("BLOCKS_ACROSS", across)]);
        let element = Element::of(matrices.columns.is_none());
        (dispatch, element, matrices.count * matrices.rows * columns * 4 / element.bytes())
    }

    fn pack(&mut self, unit: MatrixUnit, matrices: Matrices, source: BufferId, largest: BufferId, result: BufferId) {
        let items = self.halves(matrices) / 4;
        let (dispatch, element, count) = self.unpacked(Dispatch::covering("pack", items), unit, matrices);
        let dispatch = dispatch
            .with([("BATCHED", matrices.columns.is_none())])
            .bind("source", element, source, count)
            .floats("largest", largest, 1)
            .bind("result", Element::HalfVector, result, items);
        self.dispatches.push(dispatch);
    }

    fn pass(
        &mut self,
        unit: MatrixUnit,
        pass: Pass,
        conv: &Conv,
        reads: &[BufferId],
        result: BufferId,
        moments: Option<BufferId>,
    ) {
        // The second operand is on the left, and each of its matrices is a term of the sum.
        let [right, left, made] = pass.tensors(conv);
        let (of_input, of_weight) = (pass == Pass::InputGradient, pass == Pass::WeightGradient);
        let depth = self.blocks(unit, right)[usize::from(of_weight)];
        let [(tiles_down, tile_down), (tiles_across, tile_across)] = self.blocks(unit, made).map(tiles);
        let groups = made.count * tiles_down * tiles_across;
        let splits = if of_weight { (ENOUGH_GROUPS / groups).min(left.count * depth / FEW_PRODUCTS).max(1) } else { 1 };
        let rounds = left.count.div_ceil(splits);
        let splits = left.count.div_ceil(rounds);

        let bias = reads.get(4).copied();
        let (dispatch, element, count) =
            self.unpacked(Dispatch::new("conv_mixed", splits * groups, unit.threads), unit, made);
        let dispatch = dispatch
            .with([("INPUT_HEIGHT", conv.input.height), ("INPUT_WIDTH", conv.input.width)])
            .with([("OUTPUT_HEIGHT", conv.output.height), ("OUTPUT_WIDTH", conv.output.width)])
            .with([("KERNEL_WIDTH", conv.kernel[1]), ("STRIDE", conv.stride), ("PADDING", conv.padding)])
            .with([("TILES_DOWN", tiles_down), ("TILES_ACROSS", tiles_across)])
            .with([("TILE_DOWN", tile_down), ("TILE_ACROSS", tile_across)])
            .with([("TERMS", left.count), ("ROUNDS", rounds), ("DEPTH", depth)])
            .with([("OF_INPUT", of_input), ("OF_WEIGHT", of_weight), ("BIAS", bias.is_some())])
            .with([("MOMENTS", moments.is_some())])
            .bind("right", Element::Half, reads[0], self.halves(right))
            .floats("right_largest", reads[1], 1)
            .bind("left", Element::Half, reads[2], self.halves(left))
            .floats("left_largest", reads[3], 1)
            .floats_if_any("bias", bias, made.rows);
        let Some(moments) = moments else { return self.summed(dispatch, element, splits, count, result) };
        let parts = made.count * tiles_across;
        let dispatch = dispatch.vectors("parts", self.scratch(Scratch::Parts), made.rows * parts);
        self.dispatches.push(dispatch.vectors("result", result, count).outputs(2));
        self.moments_from_parts(&conv.output, result, parts, moments);
    }
}
