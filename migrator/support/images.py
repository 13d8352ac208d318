"""Image ops with TF1's geometry. TF2 samples at the centres of pixels, where TF1 sampled at their corners."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.hints import IntLike, TensorLike


class ResizeMethod:
    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


def resize_bilinear(
    images: TensorLike,
    size: Any,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> tf.Tensor:
    return tf.raw_ops.ResizeBilinear(
        images=images, size=size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_nearest_neighbor(
    images: TensorLike,
    size: Any,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> tf.Tensor:
    return tf.raw_ops.ResizeNearestNeighbor(
        images=images, size=size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_bicubic(
    images: TensorLike,
    size: Any,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> tf.Tensor:
    return tf.raw_ops.ResizeBicubic(
        images=images, size=size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_area(images: TensorLike, size: Any, align_corners: bool = False, name: str | None = None) -> tf.Tensor:
    return tf.raw_ops.ResizeArea(images=images, size=size, align_corners=align_corners, name=name)


def resize_images(
    images: TensorLike,
    size: Any,
    method: int | str = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    """Resize an image or a batch. One that has the size already keeps its dtype."""
    choices: dict[Any, Any] = {0: resize_bilinear, 1: resize_nearest_neighbor, 2: resize_bicubic, 3: resize_area}
    choices.update(bilinear=choices[0], nearest=choices[1], bicubic=choices[2], area=choices[3])
    if method not in choices:
        raise ValueError(f"Unknown resize method {method!r}")
    images, size = tf.convert_to_tensor(images), tf.convert_to_tensor(size, tf.int32)
    if images.shape.rank == 3:
        return resize_images(images[None], size, method, align_corners, preserve_aspect_ratio, name)[0]
    if preserve_aspect_ratio:
        current = tf.cast(tf.shape(images)[1:3], tf.float32)
        size = tf.cast(tf.round(current * tf.reduce_min(tf.cast(size, tf.float32) / current)), tf.int32)
    elif (known := tf.get_static_value(size)) is not None and images.shape[1:3].as_list() == list(known):
        return images
    return choices[method](images, size, align_corners, name)


def resize_image_with_pad(
    image: TensorLike,
    target_height: IntLike,
    target_width: IntLike,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> tf.Tensor:
    """Scale an image to fit the target, and centre it there on zeros."""
    current = tf.cast(tf.shape(image)[-3:-1], tf.float64)
    target = tf.cast([target_height, target_width], tf.float64)
    fitted = current / tf.reduce_max(current / target)
    top, left = tf.unstack(tf.cast((target - fitted) / 2, tf.int32), 2)
    resized = resize_images(image, tf.cast(fitted, tf.int32), method, align_corners)
    if method != ResizeMethod.NEAREST_NEIGHBOR:  # also where the image had the size already
        resized = tf.cast(resized, tf.float32)
    return tf.image.pad_to_bounding_box(resized, top, left, target_height, target_width)


def per_image_standardization(image: TensorLike) -> tf.Tensor:
    """Like TF2's, but the result has the image's dtype: an integer image is scaled to [0, 1] and back."""
    image = tf.convert_to_tensor(image)
    standardized = tf.image.per_image_standardization(tf.image.convert_image_dtype(image, tf.float32))
    return tf.image.convert_image_dtype(standardized, image.dtype, saturate=True)


def extract_glimpse(
    input: TensorLike,
    size: Any,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> tf.Tensor:
    """TF2's function places offsets that are neither centred nor normalized elsewhere."""
    return tf.raw_ops.ExtractGlimpse(
        input=input,
        size=size,
        offsets=offsets,
        centered=centered,
        normalized=normalized,
        uniform_noise=uniform_noise,
        name=name,
    )
