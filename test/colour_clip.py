"""A real open_clip model, a few numbers wide, that knows three colours."""

import json

COLOURS = ("red", "green", "blue")
_SHAPE = {
    "embed_dim": 4,
    "vision_cfg": {"image_size": 16, "layers": 1, "width": 8, "head_width": 8, "patch_size": 4},
    "text_cfg": {"context_length": 16, "width": 8, "heads": 1, "layers": 1},
}


def write_colour_clip(folder):
    """Its folder. "red", "green" and "blue" match patches of those colours, and grey none of them.

    Both towers have an axis for each colour, and a fourth for grey and for any other text.
    """
    import open_clip
    import torch
    from safetensors.torch import save_file

    weights = {name: 0 * value for name, value in open_clip.CLIP(**_SHAPE).state_dict().items()}
    for name, value in weights.items():
        if "ln_" in name and name.endswith("weight"):
            value += 1
    # Each axis comes with its negative, so that a layer norm only scales.
    axes, same = torch.cat([torch.eye(4), -torch.eye(4)], dim=1), torch.eye(8)
    # Sharp queries keep a patch to its own colour. Without any, a text is the mean of its tokens.
    for tower, queries in (("visual.", 4 * same), ("", 0 * same)):
        block = f"{tower}transformer.resblocks.0.attn"
        weights[f"{block}.in_proj_weight"] = torch.cat([queries, queries, same])
        weights[f"{block}.out_proj.weight"] = same.clone()
    weights["visual.proj"], weights["text_projection"] = axes.T.contiguous(), axes.T.contiguous()

    # A patch is how far each channel lies above the mean of the three, beside a constant for grey.
    hues = axes[:3].T @ (torch.eye(3) - 1 / 3)
    of_pixel = hues * torch.tensor(open_clip.OPENAI_DATASET_STD) / 16
    weights["visual.conv1.weight"] += of_pixel[:, :, None, None]
    weights["visual.positional_embedding"] += hues @ torch.tensor(open_clip.OPENAI_DATASET_MEAN)
    weights["visual.positional_embedding"] += 0.12 * axes[3]

    # Only the colours and the end of the text have a vector, and a colour outweighs that end.
    tokenizer = open_clip.SimpleTokenizer()
    for colour, axis in zip(COLOURS, axes, strict=False):
        weights["token_embedding.weight"][tokenizer.encode(colour)] = axis
    weights["token_embedding.weight"][tokenizer.eot_token_id] = 1e-4 * axes[3]

    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": _SHAPE}))
    return folder
