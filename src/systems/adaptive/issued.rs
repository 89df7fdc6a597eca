//! Tickets as distributions: a staircase that follows the line through the issued quantiles.

use std::sync::Arc;

use super::blend::rounding_of;
use super::ticket::{HEADER, Header};
use super::{Settings, isotonic};
use crate::distribution::{
    Heights, Plan, Predictor, Reader, StepCdf, Steps, Summary, Uninformative, Visit,
};
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::numeric::search::gallop;
use crate::runtime::record::Record;
use crate::runtime::state::State;
use crate::systems::{System, crisp_mean};

pub const KIND: &str = "issued";

/// There is a breakpoint at every multiple of one over this, and at these levels from each end.
const STEPS: u32 = 200;
const TAILS: [f64; 4] = [0.0001, 0.0005, 0.001, 0.0025];

/// The level of each breakpoint. The tracked levels are among them, so a quantile or an interval
/// at such a level is the issued quantile itself.
pub struct Grid {
    levels: Vec<f64>,
    /// For each, the tracked level at or before it, or else the first; and the distance from that.
    anchors: Vec<(usize, f64)>,
}

impl Grid {
    pub fn new(tracked: &[f64]) -> Self {
        let even = (1..STEPS).map(|step| f64::from(step) / f64::from(STEPS));
        let others = even.chain(TAILS).chain(TAILS.map(|tail| 1.0 - tail));
        let is_apart = |level: &f64| tracked.iter().all(|own| (own - level).abs() > 1e-6);
        let mut levels: Vec<f64> = others
            .filter(is_apart)
            .chain(tracked.iter().copied())
            .collect();
        levels.sort_by(f64::total_cmp);
        let anchor = |&level: &f64| {
            let at = tracked
                .partition_point(|&own| own <= level)
                .saturating_sub(1);
            (at, level - tracked[at])
        };
        Self {
            anchors: levels.iter().map(anchor).collect(),
            levels,
        }
    }
}

impl Heights for Grid {
    fn breakpoints(&self) -> usize {
        self.levels.len()
    }

    fn total(&self) -> f64 {
        1.0
    }

    fn band(&self, level: usize) -> (f64, f64) {
        let low = level
            .checked_sub(1)
            .map_or(0.0, |before| self.levels[before]);
        (low, self.levels.get(level).copied().unwrap_or(1.0))
    }
}

struct Staircase<'a> {
    settings: &'a Settings,
    header: &'a Header,
    quantiles: &'a [f64],
    listed: &'a mut Vec<f64>,
}

impl Staircase<'_> {
    fn slope(&self, from: usize, to: usize) -> f64 {
        let levels = &self.settings.levels;
        (self.quantiles[to] - self.quantiles[from]) / (levels[to] - levels[from])
    }

    /// That of the outermost piece, but never below the row's overall slope, nor 0.
    fn tail_slope(&self, is_upper: bool) -> f64 {
        let last = self.quantiles.len() - 1;
        if self.quantiles[0] == self.quantiles[last] {
            return 4.0 * self.header.outlook.scale;
        }
        let from = if is_upper { last - 1 } else { 0 };
        self.slope(from, from + 1)
            .max(self.slope(0, last))
            .min(1e305)
    }

    fn at(&self, index: usize) -> f64 {
        let (anchor, distance) = self.settings.grid.anchors[index];
        let start = self.quantiles[anchor];
        let label = match self.quantiles.get(anchor + 1) {
            _ if distance == 0.0 => start,
            Some(&next) if distance > 0.0 => {
                (start + distance * self.slope(anchor, anchor + 1)).min(next)
            }
            _ => start + distance * self.tail_slope(distance > 0.0),
        };
        self.header.shown(label)
    }
}

impl StepCdf for Staircase<'_> {
    fn steps(&self) -> Steps<'_> {
        Steps::Uneven(&self.settings.grid)
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        let count = self.settings.grid.breakpoints();
        let passed = self
            .quantiles
            .iter()
            .filter(|&&quantile| quantile < label)
            .count();
        let level = self.settings.levels[passed.saturating_sub(1)];
        let guess = ((level * count as f64) as usize + 2).min(count - 1);
        let below = gallop(count, guess, |index| self.at(index) < label);
        let at_most = gallop(count, below.min(count - 1), |index| self.at(index) <= label);
        (below, at_most)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        self.at(index)
    }

    fn sorted(&mut self) -> &[f64] {
        self.listed.clear();
        for index in 0..self.settings.grid.breakpoints() {
            self.listed.push(self.at(index));
        }
        self.listed
    }

    fn ranked(&self) -> f64 {
        self.header.learned
    }
}

/// The system whose objects are tickets. It holds nothing of any series.
#[derive(Clone)]
pub struct Issued {
    pub settings: Arc<Settings>,
    pub seen: usize,
}

impl Issued {
    pub fn restore(state: &State) -> Result<Self> {
        let (levels, rate) = (state.numbers("levels")?.to_vec(), state.number("rate")?);
        let bound = |name, none| match state.arrays.contains_key(name) {
            true => state.number(name),
            false => Ok(none),
        };
        let bounds = [bound("lower", f64::MIN)?, bound("upper", f64::MAX)?];
        let has_quantiles = state.flag("has_quantiles")?;
        Ok(Self {
            settings: Arc::new(Settings::new(levels, rate, has_quantiles, bounds)?),
            seen: state.count("seen", usize::MAX)?,
        })
    }

    /// Completes tickets whose `quantiles` another model has tracked, and whose headers say only how
    /// they are shown. `scales` are for tails that the quantiles do not show.
    pub fn complete(&self, tickets: &mut [f64], scales: &[f64]) {
        for (ticket, scale) in tickets.chunks_exact_mut(self.width()).zip(scales) {
            let (header, quantiles) = Header::split(ticket);
            header.outlook.scale = scale.max(rounding_of(0.0));
            isotonic::project(quantiles);
        }
    }
}

pub struct TicketReader<'a> {
    settings: &'a Settings,
    listed: Vec<f64>,
}

impl<'a> TicketReader<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            listed: Vec::new(),
        }
    }
}

impl Reader for TicketReader<'_> {
    fn read(&mut self, tickets: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        tickets.iter().enumerate().try_for_each(|(at, ticket)| {
            let mut staircase = Staircase {
                settings: self.settings,
                header: Header::of(ticket),
                quantiles: &ticket[HEADER..][..self.settings.levels.len()],
                listed: &mut self.listed,
            };
            match staircase.header.is_informative() {
                true => visit(at, &mut staircase),
                false => visit(at, &mut Uninformative),
            }
        })
    }
}

impl Predictor for Issued {
    fn reader(&self, _: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(TicketReader::new(&self.settings)))
    }

    fn label_summary(&self) -> Option<&Summary> {
        None
    }

    fn most_breakpoints(&self) -> usize {
        self.settings.grid.breakpoints()
    }
}

impl System for Issued {
    fn width(&self) -> usize {
        self.settings.ticket_width()
    }

    fn seen(&self) -> usize {
        self.seen
    }

    fn learn(&mut self, _: Rows<'_>, _: &[f64]) -> Result<()> {
        Err(Error::Invalid(
            "issued distributions cannot learn; update their tracker".into(),
        ))
    }

    fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        crisp_mean(self, objects, out)
    }

    fn state(&self) -> State {
        State::new(KIND)
            .with("levels", &self.settings.levels[..])
            .with("rate", [self.settings.rate])
            .with("lower", [self.settings.bounds[0]])
            .with("upper", [self.settings.bounds[1]])
            .with_count("has_quantiles", self.settings.has_quantiles.into())
            .with_count("seen", self.seen)
    }

    fn boxed_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}
