"""The cfg options that can be left unread, from the parsers of both Darknets.

They are `src/parser.c` of pjreddie/darknet and of AlexeyAB/darknet. Any other key is refused.
"""

_EVERY_LAYER = """
    burnin_update clip dont_update dontsave learning_rate onlyforward smooth stopbackward
    train_only_bn truth stream wait_stream
"""
_EVERY_HEAD = "jitter max random resize"
_LOSS_SCALES = "class_scale coord_scale noobject_scale object_scale rescore"

# These steer training, the GPU's memory, tracking or Darknet's own NMS.
_WITHOUT_EFFECT = {
    "net": """
        B1 B2 adam adversarial_lr angle aspect attention augment_speed
        badlabels_rejection_percentage batch blur burn_in center contrastive contrastive_color
        contrastive_jit_flip cutmix decay dynamic_minibatch ema_alpha eps equidistant_point
        exposure flip gamma gaussian_noise hue inputs label_smooth_eps learning_rate_min loss_scale
        max_batches max_chart_loss max_crop max_epochs max_ratio min_crop min_ratio mixup momentum
        mosaic mosaic_bound notruth num_sigmas_reject_badlabels optimized_memory policy power random
        resize_step saturation scale scales seq_scales sequential_subdivisions sgdr_cycle sgdr_mult
        show_receptive_field step steps subdivisions time_steps track try_fix_nan unsupervised
        use_cuda_graph weights_reject_freq workspace_size_limit_MB
    """,
    "convolutional": """
        angle assisted_excitation dot grad_centr reverse rotate stretch stretch_sway sway
    """,
    "dropout": "dropblock dropblock_size_abs dropblock_size_rel probability",
    "detection": f"{_EVERY_HEAD} {_LOSS_SCALES} forced",
    "region": f"""
        {_EVERY_HEAD} {_LOSS_SCALES} absolute bias_match focal_loss log map mask_scale sqrt thresh
    """,
    "yolo": f"""
        {_EVERY_HEAD} beta_nms cls_normalizer counters_per_class delta_normalizer dets_for_show
        dets_for_track embedding_layer focal_loss ignore_thresh iou_loss iou_normalizer iou_thresh
        iou_thresh_kind label_smooth_eps map max_delta nms_kind obj_normalizer objectness_smooth
        show_details sim_thresh track_ciou_norm track_history_size truth_thresh
    """,
}

# These change the output at any value but the one given here.
_OFF_IN_EVERY_LAYER = "dontload=0 dontloadscales=0 numload=0"
_OFF = {
    "convolutional": """
        antialiasing=0 bin_output=0 binary=0 coordconv=0 dilation=1 flipped=0 xnor=0
    """,
    "maxpool": "antialiasing=0 maxpool_depth=0 maxpool_zero_nonmax=0",
    "shortcut": "alpha=1 beta=1 weights_normalization=none weights_type=none",
    "upsample": "scale=1",
    "reorg": "extra=0 flatten=0 reverse=0",
    "detection": "reorg=0",
    "region": "background=0 classfix=0",
}


def changes_nothing(kind: str, key: str, value: str) -> bool:
    """Whether a section of this kind gives the same output without `key=value`."""
    harmless = f"{_EVERY_LAYER} {_WITHOUT_EFFECT.get(kind, '')}".split()
    off = f"{_OFF_IN_EVERY_LAYER} {_OFF.get(kind, '')}".split()
    return key in harmless or f"{key}={value.partition('#')[0].removesuffix('.0')}" in off
