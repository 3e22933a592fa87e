use std::ops::Range;

use ddpipe_train::backend::View;

/// Consecutive elements of an expression that a view maps to one position, or to consecutive ones.
pub struct Run {
    /// Counted from the first element asked for.
    pub span: Range<usize>,
    pub position: usize,
    /// Zero or one.
    pub stride: usize,
}

/// Cuts `len` elements of a shape, starting at `first`, into runs.
#[inline(always)]
pub fn each_run<'a>(dims: &'a [usize], view: &'a View, first: usize, len: usize) -> impl Iterator<Item = Run> + 'a {
    let (inner, stride) = dims.last().copied().zip(view.strides.last().copied()).unwrap_or((1, 0));
    let mut done = 0;
    std::iter::from_fn(move || {
        if done == len {
            return None;
        }
        let (mut rest, mut position) = (first + done, view.offset);
        for (size, stride) in dims.iter().zip(&view.strides).rev() {
            (rest, position) = (rest / size, position + rest % size * stride);
        }
        let span = done..len.min(done + inner - (first + done) % inner);
        done = span.end;
        Some(Run { span, position, stride })
    })
}
