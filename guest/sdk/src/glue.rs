//! What [`gate!`](crate::gate) expands to.

use serde::de::DeserializeOwned;

use crate::{Query, Rows, Verdict, log};

type Check<S> = fn(&Query, &S) -> Vec<Verdict>;
type CheckResult<S> = fn(&Query, &mut Rows, &S) -> Vec<Verdict>;

#[doc(hidden)]
#[macro_export]
macro_rules! implement_rules {
    ($check:path) => {
        use $crate::exporting::exports::sqlcordon::gate::rules;

        #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
        struct Gate;

        impl rules::Guest for Gate {
            fn describe() -> rules::Metadata {
                $crate::glue::warm_up();
                rules::Metadata {
                    name: env!("CARGO_PKG_NAME").into(),
                    version: env!("CARGO_PKG_VERSION").into(),
                    description: env!("CARGO_PKG_DESCRIPTION").into(),
                }
            }

            fn validate(settings: String) -> Result<(), String> {
                $crate::glue::settings_of($check, &settings).map(drop)
            }

            fn check(settings: String) -> Result<Vec<$crate::Verdict>, String> {
                $crate::glue::run($check, &settings)
            }
        }

        // Nothing is exported natively, where the check would then count as dead code.
        _ = $check;
    };
}

/// The host runs `describe` ahead of a check, which then finds the pages of its statics and its stack mapped.
pub fn warm_up() {
    log_panics();
    std::hint::black_box(&mut [0_u64]);
}

fn log_panics() {
    std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
}

pub fn settings_of<S: DeserializeOwned>(_check: Check<S>, json: &str) -> Result<S, String> {
    // Through a value, so that an error gives no line and column of a text that the operator never saw.
    serde_json::from_str(json).and_then(serde_json::from_value).map_err(|error| error.to_string())
}

pub fn run<S: DeserializeOwned>(
    check: impl FnOnce(&Query, &S) -> Vec<Verdict>,
    json: &str,
) -> Result<Vec<Verdict>, String> {
    log_panics();
    let settings = serde_json::from_str(json).map_err(|error| error.to_string())?;
    Ok(check(&Query::unread(), &settings))
}

/// It takes both functions, so that they must agree on the settings that were validated.
pub fn run_on_result<S: DeserializeOwned>(
    _: Check<S>,
    check: CheckResult<S>,
    json: &str,
) -> Result<Vec<Verdict>, String> {
    run(|query, settings| check(query, &mut Rows::unread(), settings), json)
}
