//! Which parts of a panel are drawn on, so that labels and legends can keep off them.

use super::shape::{Rect, Shape, Spot};

/// The side of the squares that are tracked.
const CELL: f64 = 1.5;

pub struct Ink {
    rect: Rect,
    rows: usize,
    /// By column, then row.
    cells: Vec<bool>,
}

impl Ink {
    pub fn new(rect: Rect) -> Self {
        let count = |length: f64| (length / CELL) as usize + 1;
        Self { rect, rows: count(rect.height()), cells: vec![false; count(rect.width()) * count(rect.height())] }
    }

    pub fn add(&mut self, shapes: &[Shape]) {
        for shape in shapes {
            match shape {
                Shape::Line(spots, _) => spots.windows(2).for_each(|pair| self.stroke(pair[0], pair[1])),
                Shape::Area(spots, ..) => self.fill(spots),
                Shape::Dot(centre, radius, _) => self.fill(&Rect::new(*centre, 0.0, 0.0).grown(*radius).corners()),
                Shape::Text(text) => self.fill(&text.bounds().corners()),
                Shape::Clipped(_, shapes) => self.add(shapes),
            }
        }
    }

    /// Whether `rect` is inside the panel, with nothing drawn within `margin` of it.
    pub fn is_clear(&self, rect: Rect, margin: f64) -> bool {
        let wide = rect.grown(margin);
        let is_clear = |column: usize| !self.cells[self.strip(column, wide.top, wide.bottom)].contains(&true);
        rect.corners().into_iter().all(|corner| self.rect.holds(corner))
            && (self.column(wide.left)..=self.column(wide.right)).all(is_clear)
    }

    fn column(&self, x: f64) -> usize {
        ((x.min(self.rect.right) - self.rect.left) / CELL) as usize
    }

    /// The cells of `column` between two heights.
    fn strip(&self, column: usize, top: f64, bottom: f64) -> std::ops::Range<usize> {
        if bottom < self.rect.top || top > self.rect.bottom {
            return 0..0;
        }
        let cell = |y: f64| column * self.rows + ((y.min(self.rect.bottom) - self.rect.top) / CELL) as usize;
        cell(top)..cell(bottom) + 1
    }

    /// Each column that a segment crosses, with its top and bottom there.
    fn crossings(&self, a: Spot, b: Spot) -> Vec<(usize, f64, f64)> {
        let (a, b) = if a.0 <= b.0 { (a, b) } else { (b, a) };
        if b.0 < self.rect.left || a.0 > self.rect.right {
            return Vec::new();
        }
        let height = |x: f64| a.1 + (b.1 - a.1) * (x.clamp(a.0, b.0) - a.0) / (b.0 - a.0);
        let crossing = |column: usize| {
            let left = self.rect.left + column as f64 * CELL;
            let (from, to) = if a.0 == b.0 { (a.1, b.1) } else { (height(left), height(left + CELL)) };
            (column, from.min(to), from.max(to))
        };
        (self.column(a.0)..=self.column(b.0)).map(crossing).collect()
    }

    fn mark(&mut self, (column, top, bottom): (usize, f64, f64)) {
        let strip = self.strip(column, top, bottom);
        self.cells[strip].fill(true);
    }

    fn stroke(&mut self, a: Spot, b: Spot) {
        self.crossings(a, b).into_iter().for_each(|crossing| self.mark(crossing));
    }

    /// Marks everything between a polygon's top and bottom in each column.
    fn fill(&mut self, spots: &[Spot]) {
        let sides = spots.iter().zip(spots.iter().cycle().skip(1));
        let mut crossings: Vec<_> = sides.flat_map(|(&a, &b)| self.crossings(a, b)).collect();
        crossings.sort_by_key(|crossing| crossing.0);
        for run in crossings.chunk_by(|a, b| a.0 == b.0) {
            self.mark(run.iter().fold(run[0], |all, one| (all.0, all.1.min(one.1), all.2.max(one.2))));
        }
    }
}
