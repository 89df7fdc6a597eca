//! The labels that no model learned from. They come back as a part that every row shares.

/// Past so many distinct ones, neighbours are merged into their mean.
pub const MOST_FAR: usize = 16;

/// Each label with its weight, in rising order.
#[derive(Clone, Debug, Default)]
pub struct FarLabels(pub Vec<[f64; 2]>);

impl FarLabels {
    pub fn add(&mut self, label: f64, weight: f64) {
        let listed = &mut self.0;
        let place = listed.partition_point(|[other, _]| *other < label);
        match listed.get_mut(place) {
            Some([other, total]) if *other == label => *total += weight,
            _ => listed.insert(place, [label, weight]),
        }
        if listed.len() > MOST_FAR {
            // Merging moves the lighter label most, so a value that recurs stays where it is.
            let moved = |at: &usize| {
                let ([low, one], [high, other]) = (listed[at - 1], listed[*at]);
                (high - low) / (high.abs() + low.abs()) * one.max(other)
            };
            let least = (1..listed.len()).min_by(|one, other| moved(one).total_cmp(&moved(other)));
            let at = least.expect("there are several");
            let ([high, other], [low, one]) = (listed.remove(at), listed[at - 1]);
            listed[at - 1] = [low + (high - low) * (other / (one + other)), one + other];
        }
    }
}
