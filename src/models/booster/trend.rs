//! A sum of linear terms, each of one column that is held within a range.

use crate::numeric::rows::Rows;

/// Each has a number for every term. Values are halved, so that their differences are finite.
pub struct Trend<'a> {
    pub columns: &'a [u32],
    pub centres: &'a [f64],
    pub lows: &'a [f64],
    pub highs: &'a [f64],
    pub slopes: &'a [f64],
}

impl Trend<'_> {
    pub fn fits(&self, width: usize) -> bool {
        let lengths = [self.centres, self.lows, self.highs, self.slopes].map(<[f64]>::len);
        lengths == [self.columns.len(); 4] && self.columns.iter().all(|&own| (own as usize) < width)
    }

    /// Adds it to each row's number. A missing value adds nothing.
    pub fn add(&self, rows: Rows<'_>, out: &mut [f64]) {
        for (rows, out) in rows.chunks(64).zip(out.chunks_mut(64)) {
            for (at, &column) in self.columns.iter().enumerate() {
                let (low, high) = (self.lows[at], self.highs[at]);
                let (centre, slope) = (self.centres[at], self.slopes[at]);
                let values = rows.values()[column as usize..]
                    .iter()
                    .step_by(rows.width());
                for (out, value) in out.iter_mut().zip(values) {
                    let half = if value.is_nan() { centre } else { value / 2.0 };
                    let half = if half > low { half } else { low };
                    *out += (if half < high { half } else { high } - centre) * slope;
                }
            }
        }
    }
}
