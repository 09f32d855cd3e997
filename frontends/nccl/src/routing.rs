//! Decides who serves a call. All ranks decide alike.

use std::borrow::Cow;

use kanga_cuda::loader;
use kanga_ir::Kind;

use crate::{
    abi::CollectiveConfig,
    call::Call,
    forming::Formed,
    service::Service,
    settings::{Serve, Settings},
};

pub enum Route<'a> {
    Kanga(&'a Service, loader::Call),
    /// These two say why kanga does not serve such calls.
    Nccl(Cow<'static, str>),
    Refusal(Cow<'static, str>),
}

pub fn route<'a>(formed: &'a Formed, call: &Call, config: Option<&CollectiveConfig>) -> Route<'a> {
    // NCCL has the errors for these, and an empty call has no sum to get wrong.
    let has_valid_root = usize::try_from(call.root).is_ok_and(|root| root < formed.size);
    if call.count == 0 || !has_valid_root {
        return Route::Nccl("they are empty, or have no valid root".into());
    }
    let is_promised = formed.promised.contains(&call.kind);
    let served = match &formed.service {
        Ok(service) => choose(formed, service, call, config).map_err(Cow::from),
        Err(unserved) if is_promised => Err(unserved.reason.clone().into()),
        Err(_) => Err("kanga serves nothing on their communicator".into()),
    };
    match served {
        Ok(route) => route,
        Err(reason) if is_promised => Route::Refusal(reason),
        Err(reason) => Route::Nccl(reason),
    }
}

fn choose<'a>(
    formed: &Formed,
    service: &'a Service,
    call: &Call,
    config: Option<&CollectiveConfig>,
) -> Result<Route<'a>, &'static str> {
    let is_promised = formed.promised.contains(&call.kind);
    if config.is_some_and(CollectiveConfig::has_launch_event) {
        return Err("they ask for an event at their launch");
    }
    if !is_promised && config.is_some_and(CollectiveConfig::has_tuning) {
        return Err("they carry settings for NCCL");
    }
    let settings = Settings::get().expect("no communicator forms with wrong settings");
    let mut schedule = service.find(call.kind, call.root as usize);
    if call.kind == Kind::Reduce && settings.promises_all_sums() {
        // An all-reduce keeps the same promises, and needs no schedule for each root.
        schedule = schedule.or(service.find(Kind::AllReduce, 0));
    }
    let translated = service.translate(call, schedule.ok_or("kanga has no schedule for them")?)?;
    if !is_promised {
        let size = service.size_of(&translated);
        match settings.serve {
            Serve::Always => {}
            Serve::Never => return Err("KANGA_SERVE is never"),
            Serve::Faster if formed.verdicts[&call.kind].is_faster_at(size) => {}
            Serve::Faster => return Err("kanga was not found faster at their size"),
        }
    }
    Ok(Route::Kanga(service, translated))
}
