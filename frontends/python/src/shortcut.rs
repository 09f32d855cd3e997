//! The short way for the commonest calls of `torch.distributed`: blocking ones on plain tensors.
//!
//! The backend's way in Python handles every kind of tensor and words every refusal, which takes
//! longer than a small collective does. This one only declines whatever is not plain, before anything
//! is sent.

use kanga::bindings::{
    Kind,
    runtime::{ElementType, Purpose},
};
use pyo3::{intern, prelude::*};

use crate::{
    calls::{Arguments, FixedCall},
    communicator::Communicator,
};

/// Returns `None` if the call must take the long way. Without an `output`, the call is in place.
pub fn prepare(
    communicator: &Communicator,
    arguments: Arguments,
    input: &Bound<PyAny>,
    output: Option<&Bound<PyAny>>,
) -> Option<FixedCall> {
    let position = communicator.position;
    let call = FixedCall::new(arguments, Purpose::Plain, position, input, output).ok()?;
    if !call.will_be_accepted(position, communicator.size) {
        return None;
    }
    if let ElementType::Number(dtype) = call.element()
        && dtype.is_float()
        && may_have_been_complex(input).unwrap_or(true)
    {
        return None;
    }
    Some(call)
}

pub fn kind_named(name: &str) -> PyResult<Kind> {
    let unknown = |_| crate::errors::invalid_argument(format_args!("{name:?} is no collective"));
    name.parse().map_err(unknown)
}

/// PyTorch passes a complex tensor on as a view of real pairs. A tensor that was made in inference
/// mode does not know whether it is a view.
fn may_have_been_complex(tensor: &Bound<PyAny>) -> PyResult<bool> {
    let py = tensor.py();
    let is_true = |method| tensor.call_method0(method)?.is_truthy();
    if !is_true(intern!(py, "_is_view"))? && !is_true(intern!(py, "is_inference"))? {
        return Ok(false);
    }
    let shape = tensor.getattr(intern!(py, "shape"))?;
    Ok(!shape.is_empty()? && shape.get_item(-1)?.eq(2)?)
}
