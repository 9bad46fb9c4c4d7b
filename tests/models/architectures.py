"""Tiny builds of common architectures that need the general family. Images are 64 pixels wide."""

from functools import partial

import transformers
from timm.layers import GroupNorm
from timm.models import convnext, efficientnet, regnet, resnet, swin_transformer
from torch import nn
from torchvision import models
from torchvision.models import mobilenetv3

from tests import tiny

SWIN = {"embed_dim": 16, "depths": [2, 1], "num_heads": [2, 4]}


def calibrate(module, pixels):
    """Without true statistics, a deep network's signal dies out and any copy would look exact."""
    norms = [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1
    module(pixels)
    for norm in norms:
        norm.eval().running_var += 0.05


def efficient():
    blocks = [["ds_r1_k3_s1_c8_se0.25"], ["ir_r2_k3_s2_e4_c16_se0.25"]]
    return efficientnet.EfficientNet(efficientnet.decode_arch_def(blocks), 3, 32, stem_size=8)


def mobilenet_v3():
    block = partial(mobilenetv3.InvertedResidualConfig, dilation=1, width_mult=1)
    blocks = [block(8, 3, 16, 16, True, "RE", 2), block(16, 3, 32, 16, True, "HS", 1)]
    return models.MobileNetV3(blocks, 16, 3)


def hf_vision(kind, **settings):
    config = getattr(transformers, f"{kind}Config")(num_labels=3, image_size=64, **settings)
    return getattr(transformers, f"{kind}ForImageClassification")(config)


def hf_text(kind, **settings):
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 40, "vocab_size": 40, "max_position_embeddings": 40}
    config = getattr(transformers, f"{kind}Config")(
        pad_token_id=0, id2label=dict(enumerate(tiny.TOPICS)), **sizes | settings
    )
    return tiny.shaken(lambda: getattr(transformers, f"{kind}ForSequenceClassification")(config))


VISION = {
    "resnext": lambda: resnet.ResNet(
        resnet.Bottleneck, (1, 1, 1, 1), 3, cardinality=4, base_width=16, channels=(8, 8, 8, 8)
    ),
    "residual-resnet": lambda: resnet.ResNet(
        resnet.BasicBlock,
        (1, 1, 1, 1),
        3,
        channels=(8, 8, 16, 16),
        norm_layer=partial(GroupNorm, num_groups=4),
    ),
    "regnet": lambda: regnet.RegNet(
        regnet.RegNetCfg(4, w0=8, wa=12, wm=1.6, group_size=4, se_ratio=0.25, stem_width=8), 3, 3
    ),
    "efficientnet": efficient,
    "mobilenet-v2": lambda: models.MobileNetV2(3, 0.25, [[1, 16, 1, 1], [6, 32, 2, 2]]),
    "mobilenet-v3": mobilenet_v3,
    "convnext": lambda: convnext.ConvNeXt(3, 3, depths=(1, 1, 2, 1), dims=(8, 8, 40, 32)),
    "swin": lambda: swin_transformer.SwinTransformer(64, num_classes=3, window_size=4, **SWIN),
    "torchvision-swin": lambda: models.SwinTransformer(
        [4, 4], window_size=[4, 4], num_classes=3, **SWIN
    ),
    "squeezenet": lambda: models.squeezenet1_1(num_classes=3),
    "shufflenet": lambda: models.ShuffleNetV2([2, 1, 1], [8, 24, 24, 24, 16], 3),
    "torchvision-vit": lambda: models.VisionTransformer(64, 8, 2, 4, 32, 128, num_classes=3),
    "hf-dinov2": lambda: hf_vision(
        "Dinov2",
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=3,
        patch_size=8,
        use_swiglu_ffn=True,
    ),
    "hf-convnext": lambda: hf_vision(
        "ConvNext", num_stages=2, hidden_sizes=[16, 32], depths=[1, 2]
    ),
    "hf-swin": lambda: hf_vision("Swin", window_size=4, **SWIN),
    "hf-mobilenet-v2": lambda: hf_vision(
        "MobileNetV2", depth_multiplier=0.1, finegrained_output=False
    ),
}
RELATIVE = {
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
}
TEXT = {
    "electra": lambda: hf_text("Electra", embedding_size=12),
    "deberta-v2": lambda: hf_text(
        "DebertaV2", pooler_hidden_size=24, conv_kernel_size=3, **RELATIVE
    ),
    "deberta-v3": lambda: hf_text(
        "DebertaV2",
        pooler_hidden_size=24,
        share_att_key=True,
        position_buckets=8,
        norm_rel_ebd="layer_norm",
        **RELATIVE,
    ),
    "modernbert": lambda: hf_text(
        "ModernBert",
        local_attention=4,
        bos_token_id=2,
        cls_token_id=2,
        eos_token_id=3,
        sep_token_id=3,
    ),
    "gpt2": lambda: hf_text("GPT2", bos_token_id=2, eos_token_id=3),
    "llama": lambda: hf_text("Llama", num_key_value_heads=2),
    "experts": lambda: hf_text(
        "Mixtral", num_hidden_layers=1, num_key_value_heads=2, num_local_experts=3
    ),
    "albert": lambda: hf_text("Albert", embedding_size=12),
}
