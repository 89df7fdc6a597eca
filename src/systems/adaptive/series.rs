//! One series: which track issues a row, and when its label is learned.

use std::borrow::Cow;
use std::collections::VecDeque;

use bytemuck::Zeroable;

use super::Settings;
use super::common::Common;
use super::errors::{Errors, keep_step};
use super::floor::Floor;
use super::ticket::{Header, Request};
use super::track::{Track, YOUNG};
use crate::runtime::record::Record;

/// A series remembers the receipts of this many live labels.
pub const RECEIPTS: usize = 1000;

/// A label of a backtest that is not known until the clock has passed `due`.
#[derive(Clone)]
pub struct Held {
    pub due: f64,
    pub label: f64,
    pub ticket: Vec<f64>,
}

#[derive(Clone)]
pub struct Series {
    pub main: Track,
    /// For rows that are forecast at the floor, as solar output is by night. On one track with the
    /// others, their sure hits would pay for the others' misses.
    pub idle: Option<Box<Track>>,
    pub floor: Floor,
    /// In the order in which they fall due.
    pub held: VecDeque<Held>,
    pub receipts: VecDeque<f64>,
}

impl Series {
    pub fn new(settings: &Settings, pool: &Common) -> Self {
        Self {
            main: Track::new(settings, pool),
            idle: None,
            floor: Floor::zeroed(),
            held: VecDeque::new(),
            receipts: VecDeque::new(),
        }
    }

    fn learned(&self) -> f64 {
        self.main.summary.learned + self.idle.as_ref().map_or(0.0, |own| own.summary.learned)
    }

    /// For a row that has `place` rows of this series before it in its batch.
    pub fn issue(&self, settings: &Settings, object: &[f64], place: usize, ticket: &mut [f64]) {
        let request = Request::of(object);
        let (own, floor) = (&self.main.summary, self.floor.value(settings.bounds[0]));
        let idle = self.idle.as_deref().filter(|_| request.forecast <= floor);
        let track = idle.unwrap_or(&self.main);
        let mut asked = Header {
            lead: (place + self.held_until(own.clock + request.delay)) as f64 + own.backlog,
            is_unsigned: f64::from(self.floor.is_zero()),
            is_idle: f64::from(idle.is_some()),
            learned_apart: self.learned() - track.summary.learned,
            place: place as f64,
            ..Header::zeroed()
        };
        asked.outlook.forecast = idle.map_or(request.forecast, |_| floor);
        track.issue(settings, object, asked, ticket);
    }

    fn learn(&mut self, settings: &Settings, ticket: &[f64], label: f64) {
        let header = Header::of(ticket);
        (self.floor).learn(settings.bounds[0], header.outlook.forecast, label);
        if self.idle.is_none() && self.floor.is_foretold() {
            let mut idle = Track::new(settings, &Common::of(&[]));
            idle.summary.errors = Errors::exact(idle.summary.errors.mix);
            self.idle = Some(Box::new(idle));
        }
        match &mut self.idle {
            Some(idle) if header.is_idle == 1.0 => {
                idle.learn(settings, ticket, label);
                keep_step(&mut self.main.cycles);
            }
            _ => self.main.learn(settings, ticket, label),
        }
    }

    /// Ends a step of a backtest: holds its label back, and learns those that are now due.
    pub fn hold(&mut self, settings: &Settings, ticket: &mut Vec<f64>, label: f64, delay: f64) {
        let now = self.main.summary.clock;
        (self.main.summary.clock, self.main.summary.backlog) = (now + 1.0, 0.0);
        let place = self.held_until(now + delay);
        let held = Held {
            due: now + delay,
            label,
            ticket: std::mem::take(ticket),
        };
        self.held.insert(place, held);
        *ticket =
            (self.release(settings, now)).unwrap_or_else(|| vec![0.0; settings.ticket_width()]);
    }

    fn held_until(&self, due: f64) -> usize {
        self.held.partition_point(|held| held.due <= due)
    }

    /// Learns the labels that are due by then. Returns a spent ticket, for its memory.
    fn release(&mut self, settings: &Settings, now: f64) -> Option<Vec<f64>> {
        let mut spent = None;
        while self.held.front().is_some_and(|held| held.due <= now) {
            let held = self.held.pop_front()?;
            self.learn(settings, &held.ticket, held.label);
            spent = Some(held.ticket);
        }
        spent
    }

    /// A live label shows that time has moved past all those that a backtest held.
    pub fn update(&mut self, settings: &Settings, ticket: &[f64], label: f64, receipt: f64) {
        self.release(settings, f64::INFINITY);
        let header = Header::of(ticket);
        let since = self.learned() - header.learned - header.learned_apart;
        self.main.summary.backlog = (since - header.place).max(0.0);
        self.learn(settings, ticket, label);
        if self.receipts.len() == RECEIPTS {
            self.receipts.pop_front();
        }
        self.receipts.push_back(receipt);
    }

    /// The series as live predictions see it: a young one cannot spare the labels that are held.
    pub fn live(&self, settings: &Settings) -> Cow<'_, Self> {
        let mut series = Cow::Borrowed(self);
        if self.learned() < YOUNG && !self.held.is_empty() {
            series.to_mut().release(settings, f64::INFINITY);
        }
        series
    }
}
