//! The nearest non-decreasing vector, by pooling adjacent violators.

/// Projects in place, in the Euclidean norm. Pooled values come out exactly equal.
pub fn project(values: &mut [f64]) {
    for end in 1..values.len() {
        let (mut start, mut total, mut mean) = (end, values[end], values[end]);
        while start > 0 && values[start - 1] > mean {
            start -= 1;
            total += values[start];
            mean = total / (end + 1 - start) as f64;
        }
        if start < end {
            values[start..=end].fill(mean);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_equals_the_minimax_formula() {
        let mut rng = fastrand::Rng::with_seed(0);
        for len in (1..12).cycle().take(500) {
            let given: Vec<f64> = (0..len).map(|_| f64::from(rng.i32(-5..5))).collect();
            let mean = |from, to| given[from..=to].iter().sum::<f64>() / (to + 1 - from) as f64;
            let mut projected = given.clone();
            project(&mut projected);
            assert!(projected.is_sorted());
            for (at, value) in projected.iter().enumerate() {
                let least = |from| (at..len).map(|to| mean(from, to)).fold(f64::MAX, f64::min);
                let expected = (0..=at).map(least).fold(f64::MIN, f64::max);
                assert!((value - expected).abs() < 1e-12);
            }
        }
    }
}
