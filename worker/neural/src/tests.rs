//! Our operations beside candle's own, plain loops and finite differences.

use candle_core::{Device, Var};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rarebag_numeric::{hash::rng, simd::paths};

use crate::product::{Left, add_product_on, transpose};
use crate::tensors::normal_values;
use crate::*;

fn gap(ours: &[f32], theirs: &[f32]) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    assert!(ours.iter().all(|x| x.is_finite()));
    let largest = theirs.iter().fold(1e-3_f32, |most, x| most.max(x.abs()));
    ours.iter().zip(theirs).fold(0.0_f32, |most, (a, b)| most.max((a - b).abs())) / largest
}

/// A layer made of candle's operations, in f64. It takes and gives our layout.
fn by_candle(plan: Plan, parameters: &Tensor, input: &Tensor) -> Result<Tensor> {
    let (batch, grid, count) = (input.dim(1)?, plan.wiring.outputs(), plan.wiring.weights());
    let weights = parameters.narrow(0, 0, count)?;
    let images = |grid: Grid| input.reshape((grid.height, grid.width, grid.channels, batch))?.permute((3, 2, 0, 1));
    let kernel = |window: Window| weights.reshape((5, 5, (), window.channels))?.permute((3, 2, 0, 1))?.contiguous();
    let mut x = match plan.wiring {
        Wiring::Dense { inputs, outputs } => {
            input.t()?.matmul(&weights.reshape((inputs, outputs))?)?.reshape((batch, outputs, 1, 1))?
        }
        Wiring::Convolution(window) => {
            // candle's gradient assumes a square image, so the image is padded to one and the output cut back.
            let (fine, side) = (window.fine, window.fine.height.max(window.fine.width));
            let square =
                images(fine)?.pad_with_zeros(2, 0, side - fine.height)?.pad_with_zeros(3, 0, side - fine.width)?;
            square.contiguous()?.conv2d(&kernel(window)?, 2, window.stride, 1, 1)?
        }
        Wiring::Transposed(window) => {
            images(window.coarse())?.contiguous()?.conv_transpose2d(&kernel(window)?, 2, 1, 2, 1)?
        }
    };
    x = x.narrow(2, 0, grid.height)?.narrow(3, 0, grid.width)?;
    let by_channel = |start| parameters.narrow(0, start, grid.channels)?.reshape((1, (), 1, 1));
    if plan.normalised {
        x = x.broadcast_sub(&x.mean_keepdim((0, 2, 3))?)?;
        x = x.broadcast_div(&(x.sqr()?.mean_keepdim((0, 2, 3))? + 1e-5)?.sqrt()?)?;
        x = x.broadcast_mul(&by_channel(count + grid.channels)?)?;
    }
    x = x.broadcast_add(&by_channel(count)?)?;
    x = match plan.activation {
        Activation::Linear => x,
        Activation::Relu => x.relu()?,
        Activation::Leaky => x.maximum(&(&x * 0.2)?)?,
        Activation::Tanh => x.tanh()?,
        Activation::Sigmoid => (x.neg()?.exp()? + 1.0)?.recip()?,
    };
    if plan.pooled {
        let even = (x + 1e3)?.pad_with_zeros(2, 0, grid.height % 2)?.pad_with_zeros(3, 0, grid.width % 2)?;
        x = (even
            .reshape((batch, grid.channels, grid.height.div_ceil(2), 2, grid.width.div_ceil(2), 2))?
            .max(5)?
            .max(3)?
            - 1e3)?;
    }
    x.permute((2, 3, 1, 0))?.reshape(((), batch))
}

fn compare_with_candle(plan: Plan, batch: usize, seed: u64) -> Result<()> {
    let rng = &mut rng(seed);
    let (mut network, weights) = (Network::new(&[plan], |_| 1.0, rng), normal_values(plan.parameters(), 0.3, rng));
    network.set_weights(&weights);
    let input = Var::from_tensor(&normal(plan.wiring.inputs(), batch, 1.0, rng))?;
    let ours = network.forward(&input, Mode::Learn)?;
    let slope = normal(ours.dim(0)?, batch, 1.0, rng);
    let our_gradients = (&ours * &slope)?.sum_all()?.backward()?;

    let parameters = Var::new(weights, &Device::Cpu)?;
    let wide = |tensor: &Tensor| tensor.to_dtype(candle_core::DType::F64);
    let theirs = by_candle(plan, &wide(&parameters)?, &wide(&input)?)?.to_dtype(ours.dtype())?;
    let gradients = (&theirs * &slope)?.sum_all()?.backward()?;
    let by_input = [&our_gradients, &gradients].map(|store| values(store.get(&input).unwrap()).unwrap());
    let gaps = [
        gap(&values(&ours)?, &values(&theirs)?),
        gap(&by_input[0], &by_input[1]),
        gap(&network.take_gradient(), &values(gradients.get(&parameters).unwrap())?),
    ];
    assert!(gaps.iter().all(|&gap| gap < 5e-4), "{gaps:?}");
    Ok(())
}

fn plans() -> impl Strategy<Value = Plan> {
    let window = (3..8_usize, 3..8_usize, 1..4_usize, 1..20_usize, 1..3_usize).prop_map(
        |(height, width, fine, channels, stride)| Window {
            fine: Grid { height, width, channels: fine },
            channels,
            stride,
        },
    );
    let wiring = prop_oneof![
        (1..150_usize, 1..70_usize).prop_map(|(inputs, outputs)| Wiring::Dense { inputs, outputs }),
        window.clone().prop_map(Wiring::Convolution),
        window.prop_map(|window| Wiring::Transposed(Window { stride: 2, ..window })),
    ];
    use Activation::*;
    let activation = prop::sample::select(vec![Linear, Relu, Leaky, Tanh, Sigmoid]);
    (wiring, any::<bool>(), activation, any::<bool>()).prop_map(|(wiring, normalised, activation, pooled)| {
        // The other functions give equal values, and candle sends the gradient to all of them.
        Plan { wiring, normalised, activation, pooled: pooled && matches!(activation, Linear | Leaky) }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_product_has_the_bits_of_a_plain_loop_on_every_path(rows in 1..60_usize, depth in 1..280_usize, width in 1..120_usize) {
        let rng = &mut rng(0);
        let [left, right, start] = [rows * depth, depth * width, rows * width].map(|count| normal_values(count, 1.0, rng));
        let sum = |at: usize| {
            let term = |sum, term: usize| left[at / width * depth + term].mul_add(right[term * width + at % width], sum);
            (0..depth).fold(start[at], term)
        };
        let (expected, mut columns) = (Vec::from_iter((0..start.len()).map(sum)), vec![0.0; left.len()]);
        transpose(&mut columns, &left, depth);
        for (_, level) in paths() {
            for left in [Left::Rows(&left, depth), Left::Columns(&columns, rows)] {
                let mut out = start.clone();
                add_product_on(level, &mut out, left, &right, width);
                prop_assert_eq!(&out, &expected);
            }
        }
    }

    #[test]
    fn a_layer_and_its_gradients_match_candles_operations(plan in plans(), batch in 4..22_usize, seed in 0..99_u64) {
        compare_with_candle(plan, batch, seed).unwrap();
    }
}

#[test]
fn layers_that_span_several_blocks_match_candles_operations() -> Result<()> {
    let window = Window { fine: Grid { height: 14, width: 14, channels: 7 }, channels: 5, stride: 2 };
    for wiring in [Wiring::Dense { inputs: 100, outputs: 900 }, Wiring::Transposed(window)] {
        for normalised in [false, true] {
            compare_with_candle(Plan { wiring, normalised, activation: Activation::Tanh, pooled: false }, 50, 0)?;
        }
    }
    Ok(())
}

#[test]
fn gradients_through_a_frozen_judge_and_categories_match_finite_differences() -> Result<()> {
    let rng = &mut rng(2);
    let mut maker = Network::dense(&[4, 12, 7], Activation::Relu, rng);
    let mut judge = Network::dense(&[7, 12, 1], Activation::Leaky, rng);
    let (noise, real) = (normal(4, 9, 1.0, rng), normal(7, 9, 1.0, rng));
    let made = |maker: &Network, mode| softmax_blocks(&maker.forward(&noise, mode)?, &[1..4, 5..7], 0.5);
    let fooling = |maker: &Network| loss_as_real(&judge.forward(&made(maker, Mode::Learn)?, Mode::Frozen)?);
    assert!(check::worst_gradient_error(&mut maker, fooling)? < 2e-3);
    assert!(judge.take_gradient().iter().all(|&gradient| gradient == 0.0));

    let fake = made(&maker, Mode::Infer)?;
    let judging = |judge: &Network| {
        loss_as_real(&judge.forward(&real, Mode::Learn)?)? + loss_as_fake(&judge.forward(&fake, Mode::Learn)?)?
    };
    assert!(check::worst_gradient_error(&mut judge, judging)? < 2e-3);
    // The check notices a part of the loss that the gradient leaves out.
    let leaky = |judge: &Network| judging(judge)? + loss_as_real(&judge.forward(&fake, Mode::Infer)?)?;
    assert!(check::worst_gradient_error(&mut judge, leaky)? > 0.1);
    Ok(())
}

#[test]
fn losses_and_softmax_have_their_textbook_values() -> Result<()> {
    let logits = tensor(vec![0.0, 200.0], 2);
    let losses: [f32; 2] = [loss_as_real(&logits)?.to_scalar()?, loss_as_fake(&logits)?.to_scalar()?];
    assert_eq!(losses, [2_f32.ln() / 2.0, 100.0 + 2_f32.ln() / 2.0]);
    let shares = softmax_blocks(&tensor(vec![7.0, 0.0, 3_f32.ln() / 2.0, 500.0, -500.0], 1), &[1..3, 3..5], 0.5)?;
    assert!(gap(&values(&shares)?, &[7.0, 0.25, 0.75, 1.0, 0.0]) < 1e-5);
    Ok(())
}

#[test]
fn adam_and_the_moving_average_follow_their_formulas() -> Result<()> {
    let mut network = Network::dense(&[1, 1], Activation::Linear, &mut rng(0));
    network.set_weights(&[1.0, 0.0]);
    let (mut average, mut adam) = (network.clone(), Adam::new(&network, 0.1, 0.5));
    let (mut weight, mut mean, mut square, mut followed) = (1.0_f32, 0.0, 0.0, 1.0);
    for (step, input) in (1..).zip([2.0, -1.0, 0.5, 3.0]) {
        network.forward(&tensor(vec![input], 1), Mode::Learn)?.backward()?;
        adam.step(&mut network);
        average.follow(&network, 0.9);
        (mean, square) = (0.5 * mean + 0.5 * input, 0.999 * square + 0.001 * input * input);
        weight -= 0.1 * mean / (1.0 - 0.5_f32.powi(step)) / (square / (1.0 - 0.999_f32.powi(step))).sqrt();
        followed = 0.9 * followed + 0.1 * weight;
        assert!(gap(&[network.weights()[0], average.weights()[0]], &[weight, followed]) < 1e-4);
    }
    Ok(())
}

#[test]
fn a_measured_network_treats_each_example_alone() -> Result<()> {
    let (wiring, rng) = (Wiring::Dense { inputs: 3, outputs: 4 }, &mut rng(3));
    let plan = Plan { wiring, normalised: true, activation: Activation::Tanh, pooled: false };
    let (mut network, input) = (Network::new(&[plan], |_| 1.0, rng), normal(3, 20, 1.0, rng));
    assert!(network.forward(&input, Mode::Infer).is_err());
    network.measure(&[input.clone(), input.clone()])?;
    let among_others = network.forward(&input, Mode::Frozen)?.narrow(1, 5, 1)?;
    assert_eq!(values(&network.forward(&input.narrow(1, 5, 1)?, Mode::Infer)?)?, values(&among_others)?);
    Ok(())
}

#[test]
fn noise_has_the_right_moments() -> Result<()> {
    let moments = |noise: Tensor| -> Result<[f32; 2]> {
        Ok([noise.mean_all()?.to_scalar()?, noise.flatten_all()?.var(0)?.to_scalar()?])
    };
    assert!(gap(&moments(normal(200, 200, 2.0, &mut rng(4)))?, &[0.0, 4.0]) < 0.03);
    assert!(gap(&moments(gumbel(200, 200, &mut rng(4)))?, &[0.5772, 1.6449]) < 0.03);
    Ok(())
}
