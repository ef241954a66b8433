//! A layer as one operation in candle's graph.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use candle_core::{CpuStorage, CustomOp2, Device, Layout, Result, Shape, Tensor, Var, bail};

use crate::finish::{Activation, Finish, Moments, Seen};
use crate::pool::MaxPool;
use crate::tensors::{edit, read, slice, tensor};
use crate::wiring::Wiring;

/// What a layer does, in order.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The product with the weights.
    pub wiring: Wiring,
    /// Whether each channel is normalised over the batch, and then scaled. Either way it is shifted.
    pub normalised: bool,
    /// The function applied to each value.
    pub activation: Activation,
    /// Whether only the largest value of each 2x2 pixels is kept.
    pub pooled: bool,
}

impl Plan {
    /// The number of weights, shifts and scales.
    pub fn parameters(self) -> usize {
        self.wiring.weights() + self.wiring.outputs().channels * (1 + usize::from(self.normalised))
    }

    fn split(self, parameters: &[f32], batch: usize) -> (&[f32], Finish<'_>) {
        let (weights, rest) = parameters.split_at(self.wiring.weights());
        let (shifts, scales) = rest.split_at(self.wiring.outputs().channels);
        (weights, Finish { activation: self.activation, shifts, scales, batch })
    }
}

/// What a pass through a network is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// `backward` adds to the network's gradient.
    Learn,
    /// `backward` only passes through, to whatever made the input.
    Frozen,
    /// No gradient. Normalisation uses the moments from [`crate::Network::measure`], so examples are independent.
    Infer,
}

pub(crate) struct Layer {
    pub plan: Plan,
    /// The weights, the shifts, and any scales.
    parameters: Var,
    /// Kept here because candle would allocate, zero and add a copy in each pass.
    gradient: Gradient,
    pub moments: Option<Arc<[Moments]>>,
}

#[derive(Clone, Default)]
struct Gradient(Arc<Mutex<Vec<f32>>>);

impl Gradient {
    /// It takes no memory until a network learns.
    fn lock(&self, plan: Plan) -> MutexGuard<'_, Vec<f32>> {
        let mut gradient = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        gradient.resize(plan.parameters(), 0.0);
        gradient
    }
}

impl Clone for Layer {
    fn clone(&self) -> Self {
        Self { moments: self.moments.clone(), ..Self::new(self.plan, self.read(<[f32]>::to_vec)) }
    }
}

impl Layer {
    pub fn new(plan: Plan, parameters: Vec<f32>) -> Self {
        let parameters = Var::from_vec(parameters, plan.parameters(), &Device::Cpu).expect("the plan's parameters");
        Self { plan, parameters, gradient: Gradient::default(), moments: None }
    }

    pub fn read<T>(&self, look: impl FnOnce(&[f32]) -> T) -> T {
        read(&self.parameters, look).expect("parameters are f32")
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut [f32])) {
        edit(&self.parameters, change).expect("parameters are f32");
    }

    /// Lends the parameters and their gradient.
    pub fn update(&mut self, change: impl FnOnce(&mut [f32], &mut [f32])) {
        let (gradient, plan) = (self.gradient.clone(), self.plan);
        self.edit(|parameters| change(parameters, &mut gradient.lock(plan)));
    }

    pub fn forward(&self, input: &Tensor, mode: Mode) -> Result<Tensor> {
        Ok(self.pass(input, mode)?.0)
    }

    /// The output, and the moments that normalisation used.
    pub fn measure(&self, input: &Tensor) -> Result<(Tensor, Vec<Moments>)> {
        let (output, seen) = self.pass(input, Mode::Frozen)?;
        Ok((output, seen.get().map(|seen| seen.moments.clone()).unwrap_or_default()))
    }

    fn pass(&self, input: &Tensor, mode: Mode) -> Result<(Tensor, Arc<OnceLock<Seen>>)> {
        let ((features, batch), plan) = (input.dims2()?, self.plan);
        if features != plan.wiring.inputs() || batch == 0 {
            bail!("a layer of {} inputs was given a tensor of {features} by {batch}", plan.wiring.inputs());
        }
        let (input, parameters, moments) = match mode {
            Mode::Learn => (input.clone(), self.parameters.as_tensor().clone(), None),
            Mode::Frozen => (input.clone(), self.parameters.as_detached_tensor(), None),
            Mode::Infer if plan.normalised && self.moments.is_none() => bail!("the network has not been measured"),
            Mode::Infer => (input.detach(), self.parameters.as_detached_tensor(), self.moments.clone()),
        };
        let seen = Arc::new(OnceLock::new());
        let pass = Pass { plan, batch, moments, gradient: self.gradient.clone(), seen: seen.clone() };
        let output = input.contiguous()?.apply_op2(&parameters, pass)?;
        Ok((if plan.pooled { output.apply_op1(MaxPool(plan.wiring.outputs()))? } else { output }, seen))
    }
}

struct Pass {
    plan: Plan,
    batch: usize,
    moments: Option<Arc<[Moments]>>,
    gradient: Gradient,
    seen: Arc<OnceLock<Seen>>,
}

impl CustomOp2 for Pass {
    fn name(&self) -> &'static str {
        "layer"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        parameters: &CpuStorage,
        parameters_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (weights, finish) = self.plan.split(slice(parameters, parameters_layout)?, self.batch);
        let sums = self.plan.wiring.forward(weights, slice(input, input_layout)?, self.batch);
        let (output, seen) = finish.forward(sums, self.moments.as_deref());
        if let Some(seen) = seen {
            self.seen.get_or_init(|| seen);
        }
        Ok((CpuStorage::F32(output), (self.plan.wiring.outputs().features(), self.batch).into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        parameters: &Tensor,
        output: &Tensor,
        slope: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let (wiring, batch, learns) = (self.plan.wiring, self.batch, parameters.is_variable());
        read(parameters, |parameters| {
            let (weights, finish) = self.plan.split(parameters, batch);
            let (slope, by_finish) =
                read(slope, |slope| read(output, |output| finish.backward(slope, output, self.seen.get())))??;
            if learns {
                let mut gradient = self.gradient.lock(self.plan);
                let (by_weights, rest) = gradient.split_at_mut(weights.len());
                rest.iter_mut().zip(by_finish).for_each(|(total, part)| *total += part);
                read(input, |input| wiring.add_gradient(by_weights, input, &slope, batch))?;
            }
            Ok((input.track_op().then(|| tensor(wiring.backward(weights, &slope, batch), batch)), None))
        })?
    }
}
