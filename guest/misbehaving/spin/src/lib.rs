//! Loops for ever in its check.

use sqlcordon_gate::{NoSettings, Query, Verdict};

fn check(_: &Query, _: &NoSettings) -> Vec<Verdict> {
    loop {
        std::hint::spin_loop();
    }
}

sqlcordon_gate::gate!(check);
