//! From a table's values, one number for each cell, to the features that models learn from.

const DAY: f64 = 86_400.0;
const YEAR: f64 = 365.2425 * DAY;
/// Dates further from 1970 than this many days count as this far.
const MOST_DAYS: f64 = 1e9;

/// A time's place in a cycle of the calendar.
#[derive(Clone, Copy)]
pub enum DatePart {
    Hour,
    Weekday,
    DayOfMonth,
    ShareOfYear,
}

impl DatePart {
    pub const ALL: [Self; 4] = [
        Self::Hour,
        Self::Weekday,
        Self::DayOfMonth,
        Self::ShareOfYear,
    ];

    fn of(self, seconds: f64) -> f64 {
        let days = (seconds / DAY).floor();
        // Adding 0 turns a remainder of −0 into 0.
        0.0 + match self {
            _ if seconds.is_nan() => seconds,
            Self::Hour => seconds.rem_euclid(DAY) / 3600.0,
            Self::Weekday => (days as i64).wrapping_add(3).rem_euclid(7) as f64,
            Self::DayOfMonth => day_of_month(days.clamp(-MOST_DAYS, MOST_DAYS) as i64) as f64,
            Self::ShareOfYear => {
                let years = days * DAY / YEAR;
                years - years.floor()
            }
        }
    }
}

/// Counted from 0. With years that start in March, the leap day is last, and every five months
/// have 153 days.
fn day_of_month(days_since_1970: i64) -> i64 {
    let of_era = (days_since_1970 + 719_468).rem_euclid(146_097);
    let year = (of_era - of_era / 1460 + of_era / 36_524 - of_era / 146_096) / 365;
    let of_year = of_era - (365 * year + year / 4 - year / 100);
    let month = (5 * of_year + 2) / 153;
    of_year - (153 * month + 2) / 5
}

/// How one feature follows from the value of its column.
pub enum Feature {
    Value,
    Part(DatePart),
    /// An entry for each level. The last is for a missing value.
    Lookup(Vec<f64>),
}

impl Feature {
    pub fn fill<'a>(&self, cells: impl Iterator<Item = (&'a f64, &'a mut f64)>) {
        match self {
            Self::Value => cells.for_each(|(value, out)| *out = *value),
            Self::Part(part) => cells.for_each(|(value, out)| *out = part.of(*value)),
            Self::Lookup(entries) => {
                let last = (entries.len() - 1) as f64;
                cells.for_each(|(level, out)| *out = entries[level.min(last) as usize]);
            }
        }
    }
}
