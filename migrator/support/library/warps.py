"""Contrib's rotations, shifts and warps of images."""

from __future__ import annotations

import tensorflow as tf

from migrator.support.hints import TensorLike


def _as_image_batch(images: tf.Tensor) -> tf.Tensor:
    """Images may lack the axis of the batch, or that and the axis of the channels."""
    return {2: lambda: images[None, :, :, None], 3: lambda: images[None], 4: lambda: images}[len(images.shape)]()


def transform_images(
    images: TensorLike,
    transforms: TensorLike,
    interpolation: str = "NEAREST",
    output_shape: TensorLike | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """Each row of eight numbers is a projective map from a point of the output to one of the input."""
    images = tf.convert_to_tensor(images)
    batch = _as_image_batch(images)
    moved = tf.raw_ops.ImageProjectiveTransformV2(
        images=batch,
        transforms=tf.reshape(tf.convert_to_tensor(transforms, tf.float32), [-1, 8]),
        output_shape=tf.shape(batch)[1:3] if output_shape is None else output_shape,
        interpolation=interpolation.upper(),
    )
    if output_shape is None:
        moved.set_shape(batch.shape)
    return moved if len(images.shape) == 4 else moved[0] if len(images.shape) == 3 else moved[0, :, :, 0]


def angles_to_projective_transforms(
    angles: TensorLike, image_height: TensorLike, image_width: TensorLike, name: str | None = None
) -> tf.Tensor:
    """Counterclockwise turns about the centre, in radians."""
    angles = tf.reshape(tf.convert_to_tensor(angles, tf.float32), [-1])
    cos, sin, zero, right, bottom = tf.cos(angles), tf.sin(angles), 0 * angles, image_width - 1, image_height - 1
    across, down = (right - (cos * right - sin * bottom)) / 2, (bottom - (sin * right + cos * bottom)) / 2
    return tf.stack([cos, -sin, across, sin, cos, down, zero, zero], 1)


def translations_to_projective_transforms(translations: TensorLike, name: str | None = None) -> tf.Tensor:
    across, down = tf.unstack(tf.reshape(tf.convert_to_tensor(translations, tf.float32), [-1, 2]), axis=1)
    zero = tf.zeros_like(across)
    return tf.stack([zero + 1, zero, -across, zero, zero + 1, -down, zero, zero], 1)


def compose_transforms(*transforms: TensorLike) -> tf.Tensor:
    product = tf.eye(3)
    for flat in transforms:
        product @= tf.reshape(tf.pad(tf.reshape(flat, [-1, 8]), [[0, 0], [0, 1]], constant_values=1), [-1, 3, 3])
    flat = tf.reshape(product, [-1, 9])
    return flat[:, :8] / flat[:, 8:]


def rotate_images(
    images: TensorLike, angles: TensorLike, interpolation: str = "NEAREST", name: str | None = None
) -> tf.Tensor:
    size = tf.cast(tf.shape(_as_image_batch(tf.convert_to_tensor(images))), tf.float32)
    return transform_images(images, angles_to_projective_transforms(angles, size[1], size[2]), interpolation)


def translate_images(
    images: TensorLike, translations: TensorLike, interpolation: str = "NEAREST", name: str | None = None
) -> tf.Tensor:
    return transform_images(images, translations_to_projective_transforms(translations), interpolation)


def dense_image_warp(image: TensorLike, flow: TensorLike, name: str = "dense_image_warp") -> tf.Tensor:
    """Each pixel is read, bilinearly, from its own row and column less its flow. Beyond an edge, the edge counts."""
    image, flow = tf.convert_to_tensor(image), tf.convert_to_tensor(flow)
    size = tf.shape(image)[1:3]
    grid = tf.stack(tf.meshgrid(tf.range(size[0]), tf.range(size[1]), indexing="ij"), -1)
    points = tf.cast(grid, flow.dtype) - flow
    corner = tf.clip_by_value(tf.floor(points), 0, tf.cast(size - 2, flow.dtype))
    share = tf.cast(tf.minimum(tf.maximum(tf.zeros_like(points), points - corner), 1), image.dtype)

    def row(down: int) -> tf.Tensor:
        left, right = (tf.gather_nd(image, tf.cast(corner, tf.int32) + [down, at], batch_dims=1) for at in (0, 1))
        return left + share[..., 1:] * (right - left)

    top = row(0)
    return tf.ensure_shape(top + share[..., :1] * (row(1) - top), image.shape)
