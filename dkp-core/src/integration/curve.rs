//! An outcome's parameters as functions of the standard score z = (f − μ) / σ, from a table of their values.

/// The table has `NODES` even steps of z, from −`REACH` to `REACH`.
const NODES: usize = 25;
const REACH: f64 = 6.0;
const SPACING: f64 = 2.0 * REACH / (NODES - 1) as f64;
/// A table that bends less than this is a straight line, but for rounding.
const STRAIGHT: f64 = 1e-9;

/// The scores at which the parameters are tabulated.
pub(super) fn scores() -> impl Iterator<Item = f64> {
    (0..NODES).map(|node| node as f64 * SPACING - REACH)
}

/// The scale on which a parameter is interpolated. The usual links of a likelihood are exactly straight on one of them.
#[derive(Clone, Copy)]
enum Scale {
    Linear,
    Log,
    Logit,
}

impl Scale {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.ln(),
            Self::Logit => (value / (1.0 - value)).ln(),
        }
    }

    fn invert(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.exp(),
            Self::Logit => 1.0 / (1.0 + (-value).exp()),
        }
    }
}

/// One parameter's values at the nodes, on some scale.
struct Table {
    scale: Scale,
    values: [f64; NODES],
    /// The total change of slope, relative to the total change of value; not finite if the scale doesn't suit.
    bend: f64,
}

impl Table {
    fn on(scale: Scale, values: &[f64]) -> Self {
        let values: [f64; NODES] = std::array::from_fn(|node| scale.apply(values[node]));
        let rise: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
        let turn: f64 = values.windows(3).map(|three| (three[2] - 2.0 * three[1] + three[0]).abs()).sum();
        Self { scale, values, bend: turn / (rise + f64::MIN_POSITIVE) }
    }

    fn straightest(values: &[f64]) -> Self {
        let mut best = Self::on(Scale::Linear, values);
        for scale in [Scale::Log, Scale::Logit] {
            if best.bend < STRAIGHT {
                break;
            }
            let other = Self::on(scale, values);
            if other.bend < best.bend {
                best = other;
            }
        }
        best
    }

    /// The cubic through the four nearest nodes. Beyond the table, the line through its last two.
    fn at(&self, score: f64) -> f64 {
        let position = (score + REACH) / SPACING;
        let left = (position as usize).min(NODES - 2);
        let share = position - left as f64;
        let (low, high) = (self.values[left], self.values[left + 1]);
        let line = low + share * (high - low);
        if left == 0 || left == NODES - 2 {
            return self.scale.invert(line);
        }
        let bend_at_low = self.values[left - 1] - 2.0 * low + high;
        let bend_at_high = low - 2.0 * high + self.values[left + 2];
        let cubic = line - share * (1.0 - share) * ((2.0 - share) * bend_at_low + (1.0 + share) * bend_at_high) / 6.0;

        // Overshooting a monotone stretch could leave the parameter's range.
        let rise_before = low - self.values[left - 1];
        let rise_after = self.values[left + 2] - high;
        let is_monotone = rise_before * rise_after >= 0.0;
        self.scale.invert(if is_monotone { cubic.max(low.min(high)).min(low.max(high)) } else { cubic })
    }
}

/// All the parameters of one outcome.
pub(super) struct Curve {
    /// Those that vary, each with its position.
    tables: Vec<(usize, Table)>,
    parameters: Vec<f64>,
}

impl Curve {
    /// `values` holds each parameter in turn: its table if it `varies`, and otherwise its one value.
    pub fn new(varies: &[bool], mut values: &[f64]) -> Self {
        let mut tables = Vec::new();
        let mut parameters = Vec::with_capacity(varies.len());
        for (position, &varies) in varies.iter().enumerate() {
            let (own, rest) = values.split_at(if varies { NODES } else { 1 });
            if varies {
                tables.push((position, Table::straightest(own)));
            }
            parameters.push(own[0]);
            values = rest;
        }
        Self { tables, parameters }
    }

    /// The parameters at a standard score.
    pub fn at(&mut self, score: f64) -> &[f64] {
        for (position, table) in &self.tables {
            self.parameters[*position] = table.at(score);
        }
        &self.parameters
    }
}
