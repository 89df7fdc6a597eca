//! What goes in for a row, and what comes out.

use super::blend::rounding_of;
use super::errors::Outlook;
use crate::runtime::record::{Record, record};

record! {
    /// An object is this, and then the estimator's quantiles if it has any.
    pub struct Request {
        pub series: f64,
        pub delay: f64,
        /// NaN in a row that is passed over, because it trains the estimator.
        pub forecast: f64,
        /// The estimator's own, if it has quantiles.
        pub spread: f64,
    }
}

record! {
    /// A ticket is an issued distribution with all that learning its label takes: this header, the
    /// quantiles, and how far the estimator's own quantiles, if any, lay from the series'.
    ///
    /// A saved ticket that is too short gets zeros in front, so a new field goes first.
    pub struct Header {
        /// The rows of the series whose labels were to come before this one's.
        pub lead: f64,
        /// 1 if no quantile is shown below 0.
        pub is_unsigned: f64,
        /// 1 if the series' idle track issued it.
        pub is_idle: f64,
        /// The labels that the other track had learned.
        pub learned_apart: f64,
        pub outlook: Outlook,
        /// The labels that its track had learned.
        pub learned: f64,
        /// The rows of the series that came before this one in its batch.
        pub place: f64,
        /// 1 if quantiles are shown as whole numbers.
        pub is_whole: f64,
        /// The value of every label so far, if they have only one, or else 0.
        pub constant: f64,
    }
}

pub const HEADER: usize = Header::WIDTH;

impl Header {
    /// Moves a quantile to the nearest value that labels are seen to take. So long as they do, no
    /// label comes to lie strictly on the other side of it, and the guarantee holds as at any atom.
    pub fn shown(&self, quantile: f64) -> f64 {
        if self.is_unsigned == 1.0 && quantile <= 1e6 * rounding_of(0.0) {
            0.0
        } else if self.is_whole == 1.0 {
            // Adding 0 turns −0 into 0.
            quantile.round() + 0.0
        } else if (quantile - self.constant).abs() <= 1e-9 * self.constant.abs() {
            self.constant
        } else {
            quantile
        }
    }

    pub fn is_informative(&self) -> bool {
        self.outlook.scale > 0.0
    }
}
