//! Matrices stored as panels: eight rows side by side, one [`Line`] per column.
//!
//! A vector instruction then does the same thing to several rows, and a row's result does not
//! depend on its neighbours or its lane.

use std::ops::Range;

use pulp::Simd;

use super::simd::{LANES, Line, Vector, flat, parts, splat};
use crate::runtime::memory;

/// Unused lanes of the last panel are zero.
#[derive(Clone, Debug)]
pub struct Panels {
    lines: Vec<Line>,
    width: usize,
    len: usize,
}

impl Panels {
    /// No rows yet, but room for `capacity`.
    pub fn with_capacity(capacity: usize, width: usize) -> Self {
        Self {
            lines: memory::with_capacity(capacity.div_ceil(LANES) * width),
            width,
            len: 0,
        }
    }

    pub fn zeros(len: usize, width: usize) -> Self {
        let mut panels = Self::with_capacity(len, width);
        panels.append_zeros(len);
        panels
    }

    /// Adds rows of zeros, and returns the panels that were added for them.
    pub fn append_zeros(&mut self, count: usize) -> &mut [Line] {
        let start = self.lines.len();
        self.len += count;
        (self.lines).resize(self.all().len() * self.width, Line::default());
        &mut self.lines[start..]
    }

    /// A copy with `count` columns of zeros put in before column `at`.
    pub fn widened(&self, at: usize, count: usize) -> Self {
        let mut wider = Self::with_capacity(self.len + LANES, self.width + count);
        for panel in self.all() {
            let (before, after) = self.panels(panel..panel + 1).split_at(at);
            wider.lines.extend_from_slice(before);
            (wider.lines).extend(std::iter::repeat_n(Line::default(), count));
            wider.lines.extend_from_slice(after);
        }
        wider.len = self.len;
        wider
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The numbers of all panels.
    pub fn all(&self) -> Range<usize> {
        0..self.len.div_ceil(LANES)
    }

    #[inline(always)]
    pub fn panels(&self, range: Range<usize>) -> &[Line] {
        &self.lines[range.start * self.width..range.end * self.width]
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub fn lines_mut(&mut self) -> &mut [Line] {
        &mut self.lines
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.lines[row / LANES * self.width + column].0[row % LANES]
    }

    #[inline]
    pub fn at(&mut self, row: usize, column: usize) -> &mut f64 {
        &mut self.lines[row / LANES * self.width + column].0[row % LANES]
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        let panel = self.panels(row / LANES..row / LANES + 1);
        panel.iter().map(move |line| line.0[row % LANES])
    }

    pub fn push(&mut self, values: impl Iterator<Item = f64>) {
        let (start, lane) = (self.len / LANES * self.width, self.len % LANES);
        self.lines.resize(start + self.width, Line::default());
        for (line, value) in self.lines[start..].iter_mut().zip(values) {
            line.0[lane] = value;
        }
        self.len += 1;
    }
}

/// Each row of a panel times one vector, whose entries `number` reads out of `factors`.
#[inline(always)]
pub fn dot_with<S: Simd, T>(
    simd: S,
    panel: &[Line],
    factors: &[T],
    number: impl Fn(&T) -> f64,
) -> Line {
    let (lines, last_lines) = panel[..factors.len()].as_chunks::<4>();
    let (factors, last_factors) = factors.as_chunks::<4>();
    // Four strands for each part, so that the panel is read once and the additions overlap.
    let mut sums = [[splat(simd, 0.0); LANES]; 4];
    for (lines, factors) in lines.iter().zip(factors) {
        for at in 0..4 {
            accumulate(&mut sums[at], &lines[at], splat(simd, number(&factors[at])));
        }
    }
    for (at, sums) in sums.iter_mut().enumerate().take(3) {
        if let (Some(line), Some(factor)) = (last_lines.get(at), last_factors.get(at)) {
            accumulate(sums, line, splat(simd, number(factor)));
        }
    }
    let (mut out, [a, b, c, d]) = (Line::default(), sums);
    for part in 0..parts(simd) {
        out.store(part, (a[part] + b[part]) + (c[part] + d[part]));
    }
    out
}

#[inline(always)]
fn accumulate<S: Simd>(sums: &mut [Vector<S>; LANES], line: &Line, factor: Vector<S>) {
    for (part, sum) in sums[..parts(factor.0)].iter_mut().enumerate() {
        *sum = line.load(factor.0, part).mul_add(factor, *sum);
    }
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, panel: &[Line], factors: &[f64]) -> Line {
    dot_with(simd, panel, factors, |&factor| factor)
}

/// Each row of one panel times the same row of another.
#[inline(always)]
pub fn row_products<S: Simd>(simd: S, left: &[Line], right: &[Line], part: usize) -> Vector<S> {
    let mut sum = splat(simd, 0.0);
    for (left, right) in left.iter().zip(right) {
        sum = left.load(simd, part).mul_add(right.load(simd, part), sum);
    }
    sum
}

/// Each row of a panel times each row of `factors`: `out[k]` is for the factors' row `k`.
#[inline(always)]
pub fn cross_products<S: Simd>(simd: S, panel: &[Line], factors: &[Line], out: &mut [Line]) {
    for part in 0..parts(simd) {
        let mut sums = [splat(simd, 0.0); LANES];
        for (line, factors) in panel.iter().zip(factors) {
            let line = line.load(simd, part);
            for (sum, factor) in sums.iter_mut().zip(factors.0) {
                *sum = line.mul_add(splat(simd, factor), *sum);
            }
        }
        // Unrolled, so that the sums stay in registers.
        macro_rules! store {
            ($($at:literal)*) => {$(
                if let Some(line) = out.get_mut($at) {
                    line.store(part, sums[$at]);
                }
            )*};
        }
        store!(0 1 2 3 4 5 6 7);
    }
}

/// Multiplies each row of a panel by a matrix: `out[k]` is the product with its row `k`.
#[inline(always)]
pub fn transform<S: Simd>(
    simd: S,
    panel: &[Line],
    matrix: &Panels,
    is_lower: bool,
    out: &mut [Line],
) {
    for (group, out) in out[..matrix.len].chunks_mut(LANES).enumerate() {
        let used = if is_lower {
            group * LANES + out.len()
        } else {
            matrix.width
        };
        cross_products(simd, &panel[..used], matrix.panels(group..group + 1), out);
    }
}

/// [`transform`] of a panel in which only the first `rows` rows are not zero. A lone long row is
/// spared the empty lanes, by giving those to the matrix's rows. It gets the very same sums.
#[inline(always)]
pub fn transform_rows<S: Simd>(
    simd: S,
    panel: &[Line],
    rows: usize,
    matrix: &Panels,
    is_lower: bool,
    out: &mut [Line],
) {
    const GROUPS: usize = 4;
    if rows > 1 || matrix.width < GROUPS * LANES {
        return transform(simd, panel, matrix, is_lower, out);
    }
    for (step, out) in out[..matrix.len].chunks_mut(GROUPS * LANES).enumerate() {
        let first = step * GROUPS;
        let used = if is_lower {
            first * LANES + out.len()
        } else {
            matrix.width
        };
        let mut groups = [&[][..]; GROUPS];
        for (at, group) in groups.iter_mut().enumerate() {
            let own = first + at.min((out.len() - 1) / LANES);
            *group = &matrix.panels(own..own + 1)[..used];
        }
        let mut products = [Line::default(); GROUPS];
        for part in 0..parts(simd) {
            let mut sums = [splat(simd, 0.0); GROUPS];
            for (column, line) in panel[..used].iter().enumerate() {
                for (sum, group) in sums.iter_mut().zip(groups) {
                    *sum = splat(simd, line.0[0]).mul_add(group[column].load(simd, part), *sum);
                }
            }
            for (product, sum) in products.iter_mut().zip(sums) {
                product.store(part, sum);
            }
        }
        for (out, &product) in out.iter_mut().zip(flat(&products)) {
            *out = Line::default();
            out.0[0] = product;
        }
    }
}
