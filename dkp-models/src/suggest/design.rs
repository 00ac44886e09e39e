//! Settings that fill a space, for a campaign that has no results yet.

use super::space::allowed::Generator;
use super::space::definition::{Setting, Space};

/// A design is chosen among this many settings for each of its own, within these limits.
const POOL_A_SETTING: usize = 50;
const POOL: (usize, usize) = (1_000, 4_000);
/// How often each setting is exchanged for the best of the pool.
const SWEEPS: usize = 3;

/// Up to `count` settings that lie far from each other and from those that were `tried`, in every input alone and in all together.
///
/// They minimise Σ 1 / Π (dᵢ + 1 / nᵢ)² over all pairs, for the distance dᵢ in an input that has nᵢ values in the design. That is the
/// maximum projection criterion (Joseph, Gul and Ba, 2020).
pub(super) fn space_filling(space: &Space, tried: &[Setting], count: usize, generator: &mut Generator) -> Vec<Setting> {
    let is_new = |setting: &Setting| !tried.iter().any(|other| space.are_same(setting, other));
    let pool = space.sample((POOL_A_SETTING * count).clamp(POOL.0, POOL.1), is_new, generator);
    let gaps = Vec::from_iter(space.inputs.iter().map(|input| 1.0 / input.count().min((count + tried.len()) as f64)));
    // Each factor is relative to that of a usual distance, so that the product of many stays finite.
    let closeness = |a: &Setting, b: &Setting| {
        let each = space.inputs.iter().zip(a).zip(b).zip(&gaps);
        let factors = each.map(|(((input, &a), &b), gap)| (0.25 + gap) / (input.distance(a, b).min(1.0) + gap));
        factors.product::<f64>().powi(2).min(1e250)
    };
    let to_pool = |setting: &Setting| Vec::from_iter(pool.iter().map(|other| closeness(setting, other)));
    let of_tried = Vec::from_iter(pool.iter().map(|own| tried.iter().map(|other| closeness(own, other)).sum::<f64>()));

    // Each chosen setting's place in the pool, with its closeness to all of the pool.
    let mut chosen: Vec<(usize, Vec<f64>)> = Vec::new();
    let count = count.min(pool.len());
    for turn in 0..count * (1 + SWEEPS) {
        if turn >= count {
            chosen.remove(0);
        }
        let mut crowding = of_tried.clone();
        for (place, own) in &chosen {
            crowding.iter_mut().zip(own).for_each(|(sum, term)| *sum += term);
            crowding[*place] = f64::INFINITY;
        }
        let best = (0..pool.len()).min_by(|&a, &b| crowding[a].total_cmp(&crowding[b]));
        chosen.extend(best.map(|best| (best, to_pool(&pool[best]))));
    }
    chosen.into_iter().map(|(place, _)| pool[place].clone()).collect()
}
