//! Which of a machine's GPUs are this process's to use. Vulkan ignores the variables that say so.

use ddpipe_plugin::{Error, Result};

/// The first that is set counts. Slurm's number the whole node's GPUs, whichever a job can see.
const VARIABLES: [&str; 3] = ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"];

/// What tells GPUs apart.
pub struct Card<'a> {
    pub name: &'a str,
    /// Empty if the driver doesn't say.
    pub pci_address: &'a str,
}

pub struct Allotment {
    /// A variable and its value.
    stated: Option<(&'static str, String)>,
    in_job: bool,
}

impl Allotment {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let stated = VARIABLES.into_iter().find_map(|name| Some((name, variable(name)?)));
        Self { stated, in_job: variable("SLURM_JOB_ID").is_some() }
    }

    /// None if nothing limits the GPUs. As in CUDA, a negative number ends the list.
    fn ids(&self) -> Option<Vec<&str>> {
        let ids = self.stated.as_ref()?.1.split(',').map(str::trim);
        Some(ids.take_while(|id| !id.is_empty() && !id.starts_with('-') && *id != "NoDevFiles").collect())
    }

    /// Whether a GPU may be taken without being asked for.
    pub fn offers_gpus(&self) -> bool {
        self.ids().map_or(!self.in_job, |ids| !ids.is_empty())
    }

    /// Whether Slurm has set GPUs aside for this job.
    pub fn reserves_gpus(&self) -> bool {
        self.in_job && self.offers_gpus()
    }

    /// Those of `wanted`, which are indices into all the machine's `cards`, that may be used.
    pub fn narrow(&self, wanted: Vec<usize>, cards: &[Card]) -> Result<Vec<usize>> {
        let (Some(ids), Some((variable, value))) = (self.ids(), &self.stated) else { return Ok(wanted) };
        // The others are hidden, or the user has named these.
        if wanted.len() <= ids.len() {
            return Ok(wanted);
        }
        if ids.is_empty() {
            return Err(Error::input(format!("{variable}=`{value}` allows no GPU; use --device cpu")));
        }
        // Slurm and CUDA both number cards of one model by their addresses. Others they may order otherwise.
        let mut order: Vec<usize> = (0..cards.len()).collect();
        order.sort_by_key(|&card| cards[card].pci_address);
        let alike = cards.iter().all(|card| card.name == cards[0].name && !card.pci_address.is_empty());
        let numbered = ids.iter().map(|id| order.get(id.parse::<usize>().ok()?).copied());
        let usable = |given: &Vec<usize>| alike && given.iter().all(|card| wanted.contains(card));
        numbered.collect::<Option<_>>().filter(usable).ok_or_else(|| {
            Error::input(format!(
                "{variable}=`{value}` allows {} of the {} GPUs here, and ddpipe can't tell which; \
                 name them with --device, or ask for all",
                ids.len(),
                cards.len()
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWINS: [(&str, &str); 3] = [("A100", "0000:c1:00.0"), ("A100", "0000:01:00.0"), ("A100", "0000:41:00.0")];

    /// `environment` is such as `A=1 B=2`.
    fn allotment(environment: &str) -> Allotment {
        let value = |name: &str| environment.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        Allotment::new(|name| value(name).map(str::to_owned))
    }

    fn taken(environment: &str, cards: &[(&str, &str)]) -> Option<Vec<usize>> {
        let cards: Vec<_> = cards.iter().map(|&(name, pci_address)| Card { name, pci_address }).collect();
        allotment(environment).narrow((0..cards.len()).collect(), &cards).ok()
    }

    #[test]
    fn like_cards_are_numbered_by_address() {
        assert_eq!(taken("", &TWINS), Some(vec![0, 1, 2]));
        assert_eq!(taken("CUDA_VISIBLE_DEVICES=0", &TWINS), Some(vec![1]));
        assert_eq!(taken("SLURM_JOB_GPUS=1,2 CUDA_VISIBLE_DEVICES=0,1", &TWINS), Some(vec![2, 0]));
        assert_eq!(taken("SLURM_STEP_GPUS=2 SLURM_JOB_GPUS=1,2", &TWINS), Some(vec![0]));
    }

    #[test]
    fn a_job_that_sees_only_its_own_cards_takes_them() {
        assert_eq!(taken("SLURM_JOB_GPUS=5", &[("A100", "")]), Some(vec![0]));
    }

    #[test]
    fn nothing_is_guessed() {
        for environment in ["SLURM_JOB_GPUS=3", "CUDA_VISIBLE_DEVICES=GPU-8932f937", "CUDA_VISIBLE_DEVICES="] {
            assert_eq!(taken(environment, &TWINS), None, "{environment}");
        }
        assert_eq!(taken("SLURM_JOB_GPUS=0", &[TWINS[0], ("T4", "0000:02:00.0")]), None);
        assert_eq!(taken("SLURM_JOB_GPUS=0", &[("A100", ""), ("A100", "")]), None);
        let cards = TWINS.map(|(name, pci_address)| Card { name, pci_address });
        assert!(allotment("SLURM_JOB_GPUS=0").narrow(vec![0, 2], &cards).is_err());
    }

    #[test]
    fn auto_takes_no_gpu_that_was_not_given() {
        let offers = ["", "SLURM_JOB_ID=1 SLURM_JOB_GPUS=0", "SLURM_JOB_ID=1", "CUDA_VISIBLE_DEVICES=-1"]
            .map(|environment| allotment(environment).offers_gpus());
        assert_eq!(offers, [true, true, false, false]);
    }
}
