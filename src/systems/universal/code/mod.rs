//! Borel codes: injective maps from objects to bit strings. A cell is a prefix.

mod evidence;
mod schedule;
mod strays;
mod tail;
mod tree;
mod trend;

use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::runtime::state::{State, damaged};
use crate::runtime::{interrupt, memory};
use strays::Strays;
use tail::Tail;
use tree::Tree;
use trend::Trend;

/// A cell's number, with the mark of a stray, fits a signed 64-bit integer.
pub const DEEPEST: usize = 62;
/// Objects are coded this many at a time, so that their walks down the tree overlap.
pub const BLOCK: usize = 16;
/// Missing values come after all numbers.
const MISSING: f64 = f64::INFINITY;
/// Strays are few, so their codes start with this many zeros, which makes their cells wider.
const STRAY_PADDING: usize = 4;

pub enum Code {
    /// An object is a number in [0, 1], and its code is its binary expansion.
    Given,
    Learned(Box<Learned>),
}

/// Codes a *point*: an object's values, and then its trend.
pub struct Learned {
    trend: Trend,
    strays: Strays,
    tree: Tree,
    tail: Tail,
}

impl Code {
    pub fn learn(objects: Rows<'_>, labels: &[f64]) -> Result<Self> {
        memory::require(
            5.0 * (objects.len() * (objects.width() + 2)) as f64,
            "learning the code",
            "use fewer columns",
        )?;
        let mut columns = vec![Vec::new(); objects.width()];
        for start in (0..objects.len()).step_by(256) {
            let block = objects.slice(start..objects.len().min(start + 256));
            for (at, column) in columns.iter_mut().enumerate() {
                column.extend(block.iter().map(|object| comparable(object[at])));
            }
            interrupt::check()?;
        }
        let mut orders = tree::orders(&columns)?;
        let label_order = tree::order(labels);
        let strays = Strays::fit(&columns, &orders);
        let trend = Trend::fit(&columns, &orders, &label_order)?;
        columns.push(objects.iter().map(|object| trend.of(object)).collect());
        orders.push(tree::order(&columns[objects.width()]));
        let grown = tree::grow(&columns, orders, label_order)?;
        Ok(Self::Learned(Box::new(Learned {
            trend,
            strays,
            tail: Tail::fit(&columns, &grown)?,
            tree: grown.tree,
        })))
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Given => 1,
            Self::Learned(code) => code.strays.width(),
        }
    }

    /// Numbers the cells of at most [`BLOCK`] objects. Strays' numbers start at 2^depth.
    pub fn cells(&self, objects: Rows<'_>, depth: usize, points: &mut Vec<f64>) -> [u64; BLOCK] {
        let mut cells = [0; BLOCK];
        match self {
            _ if depth == 0 => {}
            Self::Given => {
                let count = 1_u64 << depth;
                for (cell, number) in cells.iter_mut().zip(objects.values()) {
                    *cell = ((number * count as f64) as u64).min(count - 1);
                }
            }
            Self::Learned(code) => {
                let points = code.points(objects, points);
                let levels = depth.min(code.tree.levels());
                code.tree.descend(points, levels, &mut cells);
                for (cell, point) in cells.iter_mut().zip(points.iter()) {
                    if depth > levels {
                        let bits = code.tail.bits(*cell as usize, point).take(depth - levels);
                        *cell = bits.fold(*cell, |cell, bit| 2 * cell + u64::from(bit));
                    }
                    if code.strays.include(point) {
                        *cell = 1 << depth | *cell >> STRAY_PADDING;
                    }
                }
            }
        }
        cells
    }

    /// The start of one object's code, as long as `out`.
    pub fn write_bits(&self, object: &[f64], out: &mut [u8]) {
        let mut point = Vec::new();
        let bits: Box<dyn Iterator<Item = bool>> = match self {
            Self::Given => Box::new(tail::expansion(object[0])),
            Self::Learned(code) => {
                let points = code.points(Rows::single(object), &mut point);
                let (point, levels, mut leaf) = (points.row(0), code.tree.levels(), [0]);
                code.tree.descend(points, levels, &mut leaf);
                let padding = STRAY_PADDING * usize::from(code.strays.include(point));
                let path = (0..levels).rev().map(move |bit| leaf[0] >> bit & 1 == 1);
                let tail = code.tail.bits(leaf[0] as usize, point);
                let start = std::iter::repeat_n(false, padding).chain(path);
                let mark = std::iter::once(code.strays.include(point));
                Box::new(start.chain(tail).chain(mark).chain(tail::own_bits(point)))
            }
        };
        out.fill(0);
        for (out, bit) in out.iter_mut().zip(bits) {
            *out = u8::from(bit);
        }
    }

    pub fn save(&self, state: State) -> State {
        let Self::Learned(code) = self else {
            return state.with_count("learned", 0);
        };
        let state = state.with_count("learned", 1);
        let state = code.tree.save(code.trend.save(code.tail.save(state)));
        code.strays.save(state)
    }

    pub fn restore(state: &State, width: usize) -> Result<Self> {
        if !state.flag("learned")? {
            return (width == 1).then_some(Self::Given).ok_or(damaged("width"));
        }
        if width == 0 {
            return Err(damaged("width"));
        }
        let tree = Tree::restore(state, width + 1)?;
        Ok(Self::Learned(Box::new(Learned {
            trend: Trend::restore(state, width)?,
            strays: Strays::restore(state, width)?,
            tail: Tail::restore(state, 1 << tree.levels(), width + 1)?,
            tree,
        })))
    }
}

impl Learned {
    #[inline]
    fn points<'a>(&self, objects: Rows<'_>, points: &'a mut Vec<f64>) -> Rows<'a> {
        points.clear();
        points.reserve(objects.values().len() + objects.len());
        for object in objects.iter() {
            points.extend(object.iter().map(|&value| comparable(value)));
            points.push(self.trend.of(object));
        }
        Rows::new(points, objects.len(), objects.width() + 1)
    }
}

/// Gives every NaN one place in the order, and both zeros another.
#[inline]
fn comparable(value: f64) -> f64 {
    if value < MISSING {
        value + 0.0
    } else {
        MISSING
    }
}

/// A saved array of `count` records.
fn records<const N: usize>(state: &State, name: &str, count: usize) -> Result<Vec<[f64; N]>> {
    match state.numbers(name)?.as_chunks() {
        (records, []) if records.len() == count => Ok(records.to_vec()),
        _ => Err(damaged(name)),
    }
}

/// A saved position in a point of `width` values.
fn coordinate(number: f64, width: usize, name: &str) -> Result<usize> {
    let at = number as usize;
    let is_possible = at < width && at as f64 == number;
    is_possible.then_some(at).ok_or_else(|| damaged(name))
}
