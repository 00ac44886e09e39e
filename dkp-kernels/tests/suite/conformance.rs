//! Every built-in kernel, input, layer and node passes the conformance kit.

use dkp_models::conformance::{check_input, check_kernel, check_layer, check_layer_on, check_node};
use dkp_models::prelude::*;
use dkp_test_support::built_in_kernels;

#[test]
fn built_in_kernels_conform() {
    built_in_kernels().iter().for_each(|kernel| assert_eq!(check_kernel(&**kernel), Ok(()), "{kernel:?}"));
}

#[test]
fn built_in_inputs_conform() {
    let inputs: [Box<dyn Input>; 6] = [
        Ard::new().into(),
        Ard::new().every_row().into(),
        Ard::new().inducing(4).warped().into(),
        Ard::new().inducing(4).metric(InverseWishart::new(), InverseWishartPosterior::new()).into(),
        Directions::new().inducing(4).into(),
        Patches::new().inducing(4).into(),
    ];
    inputs.iter().for_each(|input| assert_eq!(check_input(&**input), Ok(()), "{input:?}"));
}

#[test]
fn built_in_layers_conform() {
    let kernel = SquaredExponential::new;
    let layers: [Box<dyn Layer>; 11] = [
        Fixed::new(kernel()).into(),
        Hidden::new(kernel(), Wishart::new(2), AbGw::new()).into(),
        Hidden::new(kernel(), InverseWishart::new(), InverseWishartPosterior::new()).into(),
        Hidden::new(kernel(), KlPenalty::new(1.0), GaussianDkm::new()).into(),
        Hidden::new(kernel(), StochasticPenalty::new(), GaussianDkm::new()).into(),
        GpLayer::new(kernel()).into(),
        LowRank::new(kernel(), 3).dropout(0.2).into(),
        Residual::new(Fixed::new(kernel())).into(),
        InputSkip::new().into(),
        Normalise::new().each_item(true).into(),
        Dropout::new().into(),
    ];
    layers.iter().for_each(|layer| assert_eq!(check_layer(&**layer), Ok(()), "{layer:?}"));

    let images = Layout::Image { height: 3, width: 2 };
    let structured: [(Box<dyn Layer>, Layout); 8] = [
        (Convolution::new().inducing(3).into(), images),
        (Flatten::new().inducing(3).into(), images),
        (AveragePool::new().into(), images),
        (Normalise::new().each_item(true).into(), images),
        (GraphConvolution::new().into(), Layout::Graph),
        (Neighbours::new().inducing(3).into(), Layout::Graph),
        (GraphMean::new().into(), Layout::Graph),
        (GraphSum::new().per(2.0).into(), Layout::Graph),
    ];
    structured.iter().for_each(|(layer, layout)| assert_eq!(check_layer_on(&**layer, *layout), Ok(()), "{layer:?}"));
}

#[test]
fn built_in_nodes_conform() {
    let deep =
        dkp_test_support::quick_fit(dkp_test_support::small(Family::Dwp), &dkp_test_support::regression(20, 0), 3);
    let nodes: [Box<dyn ModelNode>; 22] = [
        nodes::RandomEffects::new(["a", "b"]).into(),
        nodes::RandomEffects::new(["a"]).slopes(["b", "c"]).into(),
        nodes::Tasks::new("a").into(),
        nodes::Derivatives::new(["a", "b"], ["da", "db"]).into(),
        nodes::LatentInputs::new("a", 2).into(),
        deep.frozen("layers.0").unwrap().into(),
        nodes::Branch::new(Patches::new().inducing(3))
            .then(Convolution::new().inducing(4))
            .then(AveragePool::new())
            .into(),
        nodes::Branch::new(Tokens::new().inducing(3)).then(MeanPool::new()).into(),
        nodes::Branch::new(Tokens::new().inducing(4)).then(SumPool::new()).into(),
        nodes::Ard::default().warped().into(),
        nodes::Periodic::new(["a", "b"], 0.7).learn_period().into(),
        nodes::Categories::new(["a", "b", "c"]).into(),
        nodes::SmoothAndRough::default().bins(3).into(),
        nodes::SmoothAndRough::default().bins(3).skip_ties(true).sharpness(8).into(),
        nodes::Trend::new(["a"]).into(),
        nodes::Raw::default().into(),
        nodes::Calendar::new("a", nodes::DayOf::Week).into(),
        nodes::FreePoints::new().points(4).into(),
        nodes::Forest::new().trees(4).levels(2).bags(2).into(),
        nodes::Sum::new().into(),
        nodes::Product::new().into(),
        nodes::ChangePoint::new("a").into(),
    ];
    nodes.iter().for_each(|node| assert_eq!(check_node(&**node), Ok(()), "{node:?}"));
}
