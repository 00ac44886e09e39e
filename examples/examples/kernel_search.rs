//! A recipe from outside the library: a greedy search over sums and products of kernels, scored on held-out rows.

use dkp_models::auto::{Choice, Trial, Trials};
use dkp_models::{Result, plan_of, prelude::*};

/// Starts from the best single kernel, and adds or multiplies by another while that clearly helps.
#[derive(Debug)]
struct KernelSearch {
    kernels: Vec<Box<dyn Kernel>>,
    most_terms: usize,
}

fn plan(kernel: Box<dyn Kernel>) -> Result<Plan> {
    Ok(Plan::new(Preset::new(Family::Gp).full_rank().kernel(kernel).build()?, &Lbfgs::new().steps(60)))
}

impl Recipe for KernelSearch {
    fn candidates(&self, _: &dyn BatchSource) -> Result<Vec<Plan>> {
        self.kernels.iter().cloned().map(plan).collect()
    }

    fn choose(&self, candidates: &[Plan], trials: &mut Trials<'_>) -> Result<Choice> {
        let (mut best, mut rivals): (Option<(Box<dyn Kernel>, Trial)>, _) = (None, self.kernels.clone());
        for terms in 1..=self.most_terms {
            let holder = best.as_ref().map(|(_, trial)| trial.clone());
            for kernel in std::mem::take(&mut rivals) {
                let Some(trial) = trials.rehearse(&format!("{terms} term(s)"), &plan(kernel.clone())?)? else {
                    continue;
                };
                let lead = |other: &Trial| trial.lead(other, |row| row.log_loss);
                if holder.as_ref().is_none_or(|holder| lead(holder) > 1.0)
                    && best.as_ref().is_none_or(|(_, best)| lead(best) > 0.0)
                {
                    rivals =
                        self.kernels.iter().flat_map(|other| combinations(kernel.clone(), other.clone())).collect();
                    best = Some((kernel, trial));
                }
            }
        }
        Ok(match best {
            Some((kernel, trial)) => trials.choice(plan(kernel)?, Some(trial)),
            None => trials.choice(candidates[0].clone(), None),
        })
    }
}

fn combinations(first: Box<dyn Kernel>, second: Box<dyn Kernel>) -> [Box<dyn Kernel>; 2] {
    [first.clone().plus(second.clone()).into(), first.times(second).into()]
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    // A parabola is the product of two lines, and no other of these kernels carries it on.
    let x = Array2::from_shape_fn((150, 1), |(row, _)| row as f64 / 50.0);
    let y = x.mapv(|x| x * x + 0.1 * (1e4 * x * x).sin());
    let data = Dataset::new(x.clone(), y)?.with_order(x.column(0).to_owned())?;
    let kernels =
        vec![Linear::new().plus(Constant::new()).into(), Matern::new().smoothness(0.5).into(), ArcCosine::new().into()];
    let fitted = FitOptions::new().recipe(KernelSearch { kernels, most_terms: 3 }).fit(&data)?;
    fitted.summary().check.iter().flat_map(|check| &check.sentences).for_each(|sentence| println!("{sentence}"));

    let folder = tempfile::tempdir()?;
    fitted.save(folder.path().join("search.dkp"))?;
    let loaded = Fitted::load(folder.path().join("search.dkp"))?;
    let far = loaded.predict(&array![[5.0]])?.mean();
    println!("y(5) = {:.2}, where the truth is 25", far[[0, 0]]);
    assert!((far[[0, 0]] - 25.0).abs() < 0.5);

    // The file holds the winning plan, which gives the same model with no search.
    let winner = plan_of(&loaded)?.ok_or("the model has no plan")?;
    println!("{}", winner.to_toml()?);
    assert_eq!(FitOptions::new().plan(winner).fit(&data)?.parameters(), loaded.parameters());
    Ok(())
}
