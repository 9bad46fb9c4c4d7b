"""The product's terms, each explained once: plain words first, the letter second."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    title: str
    text: str


TERMS: dict[str, Term] = {
    "reference": Term(
        "Reference model",
        "The classifier that is being split. Its answers are the standard that the pieces are "
        "held to, whether those answers are right or wrong.",
    ),
    "unit": Term(
        "Unit",
        "The smallest part of a network that can be cut out exactly: a neuron, a convolution "
        "channel or an attention head.",
    ),
    "mask": Term("Mask", "A yes or no for every unit: does this class's component keep it?"),
    "component": Term(
        "Component",
        "What is left of the reference after one class's mask is applied: a small network that "
        "scores that class alone. The component with the highest score gives the answer.",
    ),
    "lbmask": Term(
        "LBMask",
        "The method that learns the masks. It leaves the reference's hidden weights alone, and "
        "looks for units that keep its answers on inputs close to its decision boundary.",
    ),
    "refitted-weights": Term(
        "Frozen or refitted weights",
        "With frozen weights, a component is a strict part of the reference. With refitted ones, "
        "least squares lets its kept weights make up for its cut units. It has the same shape and "
        "cost, and disagrees less.",
    ),
    "decision-boundary": Term(
        "Decision boundary",
        "Where a classifier's answer changes from one class to another. Two models can be "
        "equally accurate and still draw it in different places.",
    ),
    "margin": Term(
        "Margin",
        "The reference's highest score minus its second highest. It is zero on the decision "
        "boundary, and large where the model is sure.",
    ),
    "held-out": Term(
        "Held-out inputs",
        "Inputs that were set aside before the masks were learned. Only they count towards the "
        "verdict.",
    ),
    "boundary-set": Term(
        "Boundary set",
        "The held-out inputs with the smallest margins: the reference's closest calls. "
        "Disagreement is measured on them, since easy inputs hide a boundary that has moved.",
    ),
    "pgd": Term(
        "Projected gradient descent (PGD)",
        "A walk from a real input towards another class, in small steps down the margin's "
        "slope, that never leaves a set radius around where it began.",
    ),
    "bisection": Term(
        "Bisection",
        "Given one point on each side of the boundary, test the midpoint and keep the half that "
        "still crosses. Each round halves the gap.",
    ),
    "stress-set": Term(
        "Stress set",
        "Held-out inputs that were pushed onto the decision boundary on purpose. They are harder "
        "than real inputs, so their disagreement is reported apart.",
    ),
    "disagreement": Term(
        "Disagreement",
        "The share of inputs on which the components and the reference give different answers. "
        "It needs no labels, and it is not an error rate.",
    ),
    "bound": Term(
        "Bound",
        "The measured disagreement plus an allowance for having seen only a sample. Four times "
        "as many samples halve the allowance.",
    ),
    "overlap": Term(
        "Overlap",
        "What two components both keep, as a share of what either keeps, counted in parameters: "
        "0 if they share nothing, 1 if they are copies. The worst pair is judged.",
    ),
    "size": Term(
        "Size",
        "The share of the parameters in the reference's units that a component keeps. The "
        "largest component is judged.",
    ),
    "sparsity": Term("Sparsity", "The share that was cut away from a component: 1 minus its size."),
    "contract": Term(
        "Contract",
        "Three demands that must hold at once: the components agree with the reference near its "
        "boundary, they differ from one another, and each is small.",
    ),
    "verdict": Term(
        "Verdict",
        "Pass if all three demands are met, and fail if one is clearly missed. Inconclusive "
        "means that there are too few samples to tell.",
    ),
    "refinement": Term(
        "Refinement",
        "A short spell of further learning that starts from a finished run's masks and aims at "
        "other limits.",
    ),
    "epsilon": Term(
        "Disagreement allowed (ε, epsilon)",
        "The most disagreement that the contract accepts on the boundary set. The bound has to "
        "be within it, not only the measured rate.",
    ),
    "kappa": Term(
        "Share near the boundary (κ, kappa)",
        "The share of held-out inputs, smallest margin first, that forms the boundary set. A "
        "smaller share is a harder test with fewer samples.",
    ),
    "gamma": Term(
        "Overlap allowed (γ, gamma)",
        "The most overlap that the contract accepts between any two components. It rules out "
        "handing every class a copy of the same network.",
    ),
    "eta": Term(
        "Sparsity required (η, eta)",
        "The share of the parameters in the reference's units that every component must lose. "
        "At 0.7, each may keep 30%.",
    ),
    "delta": Term(
        "Risk that the bound is wrong (δ, delta)",
        "How often the true disagreement may exceed the bound, over repeated samples. At 0.05, "
        "the bound holds with 95% confidence.",
    ),
}
