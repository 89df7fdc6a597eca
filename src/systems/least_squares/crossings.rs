//! Breakpoints from (e, w, gᵢ, g), row by row, with every degenerate case decided.

use super::Residual;
use crate::distribution::{Even, StepCdf, Steps};
use crate::numeric::bag::bracket;
use crate::numeric::simd::{Vector, splat, vectorized};
use crate::numeric::sort;

/// A small Dᵢ magnifies errors, and that breakpoint's tolerance follows it this far.
const MOST_MAGNIFICATION: f64 = 1e7;
/// Up to this multiple of 1 + g, a squared magnification needs no tolerance of its own.
const PLAIN_MAGNIFICATION: f64 = 4.0;

/// Rows that are added together if none of them needs care.
const CHUNK: usize = 64;

/// Bounds on the rounding errors of a fit, in the labels' units divided by their noise scale.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounding {
    /// The error in a label as it was given.
    pub labels: f64,
    /// The error that the fit adds to a residual.
    pub fit: f64,
    /// The error in gᵢ, relative to √g.
    pub leverages: f64,
}

impl Rounding {
    /// The residual, or 0 if it may be no more than rounding.
    #[inline]
    pub fn snap(&self, e: f64, w: f64) -> f64 {
        let error = self.labels + self.fit;
        // The first test spares nearly every row the square root.
        if e.abs() <= error * w.max(1.0) && e.abs() <= error * w.sqrt() {
            0.0
        } else {
            e
        }
    }

    /// Whether a row's w = 1 − leverage, in a fit that includes it, is more than rounding.
    #[inline]
    pub fn has_score(&self, w: f64) -> bool {
        w > self.leverages * self.leverages
    }

    /// A training row with w = 0 keeps leverage 1 when the test row joins, and so has no score,
    /// unless |gᵢ| is above this. A true gᵢ is far larger, so there is room for what a stream adds.
    #[inline]
    pub fn cross_noise(&self, g: f64) -> f64 {
        16.0 * self.leverages * g.sqrt()
    }
}

/// The test object's side of the formulas.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub residual: Residual,
    pub prediction: f64,
    /// Offsets from the prediction are multiplied by this noise scale.
    pub noise_scale: f64,
    pub g: f64,
    pub rounding: Rounding,
}

impl Probe {
    #[inline(always)]
    fn breakpoint(&self, e: f64, stretch: f64) -> f64 {
        self.prediction + self.noise_scale * (e * stretch)
    }

    #[inline(always)]
    fn slope_noise(&self, w: f64, cross: f64) -> f64 {
        self.rounding.leverages * self.residual.slope_noise(w, cross, self.g)
    }

    /// How far from a breakpoint a label still ties with it, given how much this object magnifies
    /// the error in the fit.
    #[inline]
    pub fn tolerance(&self, magnification: f64) -> f64 {
        let of_labels = self.rounding.labels * (1.0 + self.g).sqrt();
        self.noise_scale * (of_labels + self.rounding.fit * magnification)
    }
}

/// Where the scores of some training rows cross the test score. It is a complete [`StepCdf`] once
/// all ranked rows have been added and [`Crossings::finish`] has been called.
#[derive(Clone, Debug)]
pub struct Crossings {
    pub probe: Probe,
    counts: Even,
    rising: Vec<f64>,
    falling: Vec<f64>,
    is_sorted: bool,
    /// Breakpoints found so far without sorting.
    selections: u8,
    /// Breakpoints with a small Dᵢ, and their own wider tolerances.
    blurred: Vec<(f64, f64)>,
    tolerance: f64,
    stretches: Vec<f64>,
}

impl Crossings {
    pub fn new(residual: Residual) -> Self {
        Self {
            probe: Probe {
                residual,
                prediction: 0.0,
                noise_scale: 1.0,
                g: 0.0,
                rounding: Rounding::default(),
            },
            counts: Even::default(),
            rising: Vec::with_capacity(48),
            falling: Vec::new(),
            is_sorted: true,
            selections: 0,
            blurred: Vec::new(),
            tolerance: 0.0,
            stretches: Vec::new(),
        }
    }

    /// Starts on a new test object.
    #[inline]
    pub fn start(&mut self, probe: Probe) {
        (self.probe, self.counts, self.selections) = (probe, Even::default(), 0);
        self.blurred.clear();
        self.rising.clear();
        self.falling.clear();
    }

    /// Adds training rows. A leverage of 1 must be given as exactly w = 0 and e = 0.
    pub fn extend(&mut self, e: &[f64], w: &[f64], cross: &[f64]) {
        self.stretches.resize(e.len(), 0.0);
        stretches(
            self.probe.residual,
            self.probe.g,
            w,
            cross,
            &mut self.stretches,
        );
        for start in (0..e.len()).step_by(CHUNK) {
            let rows = start..e.len().min(start + CHUNK);
            let terms = [e, w, cross, &self.stretches].map(|terms| &terms[rows.clone()]);
            if push_if_plain(&self.probe, terms, &mut self.rising) {
                self.is_sorted = false;
                continue;
            }
            for at in rows {
                self.push(e[at], w[at], cross[at], self.stretches[at]);
            }
        }
    }

    /// Adds one training row, given its [`Residual::stretch`].
    #[inline]
    pub fn push(&mut self, e: f64, w: f64, cross: f64, stretch: f64) {
        let Probe { g, rounding, .. } = self.probe;
        if w == 0.0 && cross.abs() <= rounding.cross_noise(g) {
            return;
        }
        let e = rounding.snap(e, w);
        let noise = self.probe.slope_noise(w, cross);
        let breakpoint = self.probe.breakpoint(e, stretch);
        if stretch.abs() * noise < 1.0 + g && breakpoint.is_finite() {
            let side = if stretch > 0.0 {
                &mut self.rising
            } else {
                &mut self.falling
            };
            side.push(breakpoint);
            self.is_sorted = false;
            let magnification = stretch * stretch * w;
            if magnification > PLAIN_MAGNIFICATION * (1.0 + g) {
                // The error in e is √w of the fit's, and that in D is relative to D.
                let of_e = rounding.fit * magnification.sqrt().min(MOST_MAGNIFICATION);
                let of_d = (stretch.abs() * noise / (1.0 + g)).min(1e-7) * (e * stretch).abs();
                self.blurred
                    .push((breakpoint, self.probe.noise_scale * (of_e + of_d)));
            }
        } else if e == 0.0 {
            self.counts.always_tied += 1;
        } else if e < 0.0 {
            self.counts.always_below += 1;
        } else {
            self.counts.always_above += 1;
        }
    }

    /// `magnification` bounds how much this object magnifies the fit's error, apart from small Dᵢ.
    #[inline]
    pub fn finish(&mut self, magnification: f64) {
        self.tolerance = self.probe.tolerance(magnification);
        (self.counts.rising, self.counts.falling) = (self.rising.len(), self.falling.len());
        if self.falling.len() > 1 {
            sort(&mut self.falling);
        }
    }

    pub fn counts(&self) -> Even {
        self.counts
    }
}

vectorized! {
    fn stretches[simd](residual: Residual, g: f64, w: &[f64], cross: &[f64], out: &mut [f64]) {
        let lanes = S::F64_LANES;
        for ((out, w), cross) in out.chunks_mut(lanes).zip(w.chunks(lanes)).zip(cross.chunks(lanes)) {
            let w = Vector(simd, simd.partial_load_f64s(w));
            let cross = Vector(simd, simd.partial_load_f64s(cross));
            simd.partial_store_f64s(out, residual.stretch(w, cross, splat(simd, 1.0 + g)).1);
        }
    }
}

vectorized! {
    /// Adds the breakpoints of rows with these e, w, gᵢ and stretches, if they all rise and none is
    /// near any of the cases of [`Crossings::push`].
    fn push_if_plain[_simd](probe: &Probe, terms: [&[f64]; 4], rising: &mut Vec<f64>) -> bool {
        let (probe, [e, w, cross, stretches]) = (*probe, terms);
        let (error, inflation) = (probe.rounding.labels + probe.rounding.fit, 1.0 + probe.g);
        let (mut breakpoints, mut are_plain) = ([0.0; CHUNK], true);
        let rows = e.iter().zip(w).zip(cross).zip(stretches);
        for (breakpoint, (((&e, &w), &cross), &stretch)) in breakpoints.iter_mut().zip(rows) {
            *breakpoint = probe.breakpoint(e, stretch);
            are_plain &= (w > 0.0) & (e.abs() > error * w.max(1.0)) & breakpoint.is_finite()
                & (stretch > 0.0) & (stretch * probe.slope_noise(w, cross) < inflation)
                & (stretch * stretch * w <= PLAIN_MAGNIFICATION * inflation);
        }
        rising.extend_from_slice(&breakpoints[..e.len() * usize::from(are_plain)]);
        are_plain
    }
}

impl StepCdf for Crossings {
    fn steps(&self) -> Steps<'_> {
        Steps::Even(self.counts)
    }

    #[inline]
    fn locate(&mut self, label: f64) -> (usize, usize) {
        let tolerance = self.tolerance(label);
        let (low, high) = (label - tolerance, label + tolerance);
        if self.is_sorted {
            return bracket(&self.rising, low, high);
        }
        self.rising.iter().fold((0, 0), |(below, at_most), &value| {
            (
                below + usize::from(value < low),
                at_most + usize::from(value <= high),
            )
        })
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        // The two ends of an interval are found several times faster than everything is sorted.
        if !self.is_sorted && self.selections < 2 {
            self.selections += 1;
            return *self.rising.select_nth_unstable_by(index, f64::total_cmp).1;
        }
        self.sorted()[index]
    }

    fn sorted(&mut self) -> &[f64] {
        if !std::mem::replace(&mut self.is_sorted, true) {
            sort(&mut self.rising);
        }
        &self.rising
    }

    fn unsorted(&mut self) -> &[f64] {
        &self.rising
    }

    fn any_breakpoint(&mut self, index: usize) -> f64 {
        self.rising[index]
    }

    #[inline]
    fn tolerance(&self, label: f64) -> f64 {
        let near = self
            .blurred
            .iter()
            .filter(|(at, blur)| (at - label).abs() <= self.tolerance + blur);
        self.tolerance + near.map(|pair| pair.1).fold(0.0, f64::max)
    }

    fn leverage(&self) -> f64 {
        self.probe.g
    }

    fn falling(&self) -> &[f64] {
        &self.falling
    }
}
