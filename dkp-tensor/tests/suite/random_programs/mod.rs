//! Seeded random programs over every op, with their gradients, on the fast executor and on the reference.
//!
//! A failure prints its seed and its program. `DKP_SEEDS=17` runs that seed alone, and `DKP_SEEDS=1000..5000` makes a
//! longer search.

mod case;
mod checks;
mod elementwise;
mod generator;
mod matrices;
mod outline;

use case::Case;
use checks::Watch;
use generator::Sizes;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Every op of `Var`, and `Sparse::dot`. A new op belongs here, and in one of the [`outline::FAMILIES`].
const EVERY_OP: &str = "input state scalar full identity constant from_fn normal gamma \
    add sub mul div neg max min clamp less_than select broadcast \
    square sqrt abs exp ln ln_1p sin cos acos asin erf erfc exp_m1 normal_ln_cdf ln_gamma digamma powi powf sigmoid tanh softplus \
    with_slope guard detach t lower strictly_lower upper strictly_upper only_diagonal diagonal on_diagonal \
    mirror_lower block reshape columns pad beside sum mean row_sums column_sums row_ln_sum_exp total \
    dot sparse gather scatter attend convolve cholesky inverse_lower solve_lower solve_lower_transposed solve_lower_rows ln_det_triangular \
    gradients replace_with require_finite";

/// Ways of running that the seeds must reach too.
const EVERY_RUN: &str = "run_chunks kept_draws streaming_gradients not_finite state_follows_state";

/// Around the widths of vectors, and primes.
const SMALL_SIDES: [usize; 10] = [1, 2, 3, 5, 7, 8, 9, 15, 16, 17];
/// Around the sizes of the kernels' tiles, and primes.
const MEDIUM_SIDES: [usize; 9] = [31, 32, 33, 47, 63, 64, 65, 97, 129];
/// Enough to be split among threads.
const LARGE_SIDES: [usize; 6] = [255, 257, 320, 331, 389, 449];
const TALL_SIDES: [usize; 3] = [2048, 3001, 4099];

#[test]
fn small_programs() {
    let reached = check(0..600, small, Watch::EveryPath, usize::MAX);
    if std::env::var_os("DKP_SEEDS").is_none() {
        let wanted = EVERY_OP.split_whitespace().chain(EVERY_RUN.split_whitespace());
        let rare: Vec<&str> = wanted.filter(|&name| reached.get(name).is_none_or(|&count| count < 5)).collect();
        assert!(rare.is_empty(), "too few programs have {rare:?}: {reached:?}");
    }
}

#[test]
fn medium_programs() {
    check(0..52, medium, Watch::EveryPath, 2);
}

#[test]
fn often_repeated_programs() {
    check(0..26, often_repeated, Watch::EveryPath, 1);
}

#[test]
fn large_programs() {
    check(0..13, large, Watch::OnePath, 1);
}

#[test]
fn large_programs_with_thin_matrices() {
    check(13..26, large_and_thin, Watch::OnePath, 1);
}

#[test]
fn tall_programs() {
    check(0..26, tall, Watch::OnePath, 1);
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn small_programs_on_a_card() {
    check_on_card(0..156, small);
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn larger_programs_on_a_card() {
    check_on_card(0..26, medium);
    check_on_card(0..13, often_repeated);
    check_on_card(0..13, large);
    check_on_card(13..26, large_and_thin);
    check_on_card(0..13, tall);
}

fn check_on_card(seeds: Range<u64>, sizes: fn(&mut Xoshiro256PlusPlus) -> Sizes) {
    for seed in seeds_asked_for().unwrap_or(seeds) {
        checks::check_on_card(&outline::generate(seed, sizes));
    }
}

fn small(random: &mut Xoshiro256PlusPlus) -> Sizes {
    let sides = vec![pick(&SMALL_SIDES, random), pick(&SMALL_SIDES[1..], random)];
    let (draws, chunks) = (pick(&[1, 2, 3, 5], random), pick(&[1, 2, 3], random));
    Sizes { sides, draws, chunks, moves: random.random_range(2..14) }
}

fn medium(random: &mut Xoshiro256PlusPlus) -> Sizes {
    let sides = vec![pick(&MEDIUM_SIDES, random), pick(&MEDIUM_SIDES, random), pick(&SMALL_SIDES, random)];
    let (draws, chunks) = (pick(&[1, 2, 3], random), pick(&[1, 2], random));
    Sizes { sides, draws, chunks, moves: random.random_range(3..9) }
}

/// Enough draws or chunks that threads take several each.
fn often_repeated(random: &mut Xoshiro256PlusPlus) -> Sizes {
    let sides = vec![pick(&MEDIUM_SIDES[..7], random), pick(&SMALL_SIDES, random)];
    let (draws, chunks) = pick(&[(17, 1), (1, 29), (10, 2), (2, 17), (5, 5)], random);
    Sizes { sides, draws, chunks, moves: random.random_range(3..7) }
}

fn large(random: &mut Xoshiro256PlusPlus) -> Sizes {
    let (draws, chunks) = pick(&[(1, 1), (1, 1), (2, 1), (1, 2)], random);
    Sizes { sides: vec![pick(&LARGE_SIDES, random), pick(&LARGE_SIDES, random)], draws, chunks, moves: 3 }
}

fn large_and_thin(random: &mut Xoshiro256PlusPlus) -> Sizes {
    let Sizes { mut sides, draws, chunks, .. } = large(random);
    sides.extend([sides[0], pick(&SMALL_SIDES, random)]);
    Sizes { sides, draws, chunks, moves: 4 }
}

fn tall(random: &mut Xoshiro256PlusPlus) -> Sizes {
    let (draws, chunks) = pick(&[(1, 1), (1, 1), (2, 1), (1, 2)], random);
    let (long, short) = (pick(&TALL_SIDES, random), pick(&[7, 17, 33], random));
    Sizes { sides: vec![long, long, long, short], draws, chunks, moves: 3 }
}

fn pick<T: Copy>(choices: &[T], random: &mut Xoshiro256PlusPlus) -> T {
    choices[random.random_range(0..choices.len())]
}

/// Checks the case of each seed, and returns how many had each op and each way of running.
fn check(
    seeds: Range<u64>,
    sizes: fn(&mut Xoshiro256PlusPlus) -> Sizes,
    watch: Watch,
    directions: usize,
) -> BTreeMap<String, usize> {
    let mut reached = BTreeMap::new();
    for seed in seeds_asked_for().unwrap_or(seeds) {
        let case = outline::generate(seed, sizes);
        checks::check_values(&case, watch);
        checks::check_simplification(&case);
        checks::check_gradients(&case, directions);
        for feature in features(&case) {
            *reached.entry(feature.into()).or_default() += 1;
        }
    }
    reached
}

fn seeds_asked_for() -> Option<Range<u64>> {
    let text = std::env::var("DKP_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("DKP_SEEDS is a seed, or a range such as 0..100");
    Some(match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

/// The ops whose adjoints the case tests, and those that make their operands.
fn differentiated_ops(case: &Case) -> BTreeSet<&str> {
    let mut ops = BTreeSet::new();
    let Some(gradients) = case.gradients() else { return ops };
    let mut has_gradient = gradients.operands[1..].to_vec();
    for line in case.lines.iter().take_while(|line| line.results[0] != gradients.results[0]) {
        if line.operands.iter().any(|operand| has_gradient.contains(operand)) {
            has_gradient.extend(&line.results);
            ops.insert(line.op());
        } else if line.operands.is_empty() {
            ops.insert(line.op());
        }
    }
    ops
}

fn features(case: &Case) -> BTreeSet<&str> {
    let mut features = differentiated_ops(case);
    let states = case.results_of("state");
    let others = [
        ("gradients", case.gradients().is_some()),
        ("replace_with", !case.replacements.is_empty()),
        ("require_finite", !case.required_finite.is_empty()),
        ("run_chunks", case.runs[0].chunks.is_some()),
        ("kept_draws", case.runs[0].key == case.runs[1].key),
        ("streaming_gradients", case.streaming && case.gradients().is_some()),
        ("not_finite", case.runs.iter().any(|run| run.spoiled.is_some())),
        ("state_follows_state", case.replacements.iter().any(|(_, next)| states.contains(next))),
    ];
    features.extend(others.into_iter().filter(|&(_, is_reached)| is_reached).map(|(name, _)| name));
    features
}
