import io
import random
import struct
import zipfile

import numpy as np
import pytest
from PIL import Image

from saved_engine import limits
from saved_engine.data import Dataset, ImageSpec, concat, image_sets, read_data
from saved_engine.data.images import open_image, to_pixels
from saved_engine.data.storage import load_data, store_data
from saved_engine.errors import InputError


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def encoded(array, format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(array).save(file, format, **options)
    return file.getvalue()


def zipped(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def unpacked(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


FILES = {
    "cat/a.png": encoded(noise(20, 30, 3)),
    "cat/broken.jpg": b"not an image",
    "cat/more/b.PNG": encoded(noise(18, 18)),
    "dog/c.png": encoded(noise(40, 17, 4)),
    "dog/notes.txt": b"stray",
    "dog/.DS_Store": b"",
    "__MACOSX/dog/._c.png": b"",
    "preview.png": encoded(noise(5, 5)),
}


def test_exif_rotation_is_applied():
    picture, exif = noise(4, 6, 3), Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(open_image(encoded(picture, exif=exif)), np.rot90(picture, -1))


def test_transparency_is_white_and_sixteen_bits_are_scaled():
    rgba = np.array([[[9, 9, 9, 0], [0, 0, 0, 255], [0, 100, 255, 51]]], dtype=np.uint8)
    expected = [[[255, 255, 255], [0, 0, 0], [204, 224, 255]]]
    assert np.asarray(open_image(encoded(rgba))).tolist() == expected
    grey = noise(5, 7)
    assert np.array_equal(to_pixels(open_image(encoded(grey.astype(np.uint16) * 257)))[0], grey)


def test_an_arrays_fourth_channel_is_never_blended_in():
    pixels = noise(2, 5, 7, 4)
    with pytest.raises(InputError, match="four channels"):
        Dataset.from_arrays(pixels)
    pixels[..., 3] = 255
    assert np.array_equal(Dataset.from_arrays(pixels).items[1], pixels[1, ..., :3])


def test_twelve_bits_in_sixteen_keep_every_level_through_the_store(tmp_path, store):
    levels = np.random.default_rng(0).integers(4096, size=(1, 1, 6, 9), dtype=np.uint16)
    Image.fromarray(levels[0, 0]).save(tmp_path / "scan.png")
    for data in (read_data(tmp_path / "scan.png", labelled=False), Dataset.from_arrays(levels[0])):
        stored = load_data(store, store_data(store, data))
        np.testing.assert_allclose(65535 * stored.pixels(ImageSpec(1, 6, 9)), levels, atol=0.01)


def test_a_damaged_avif_is_skipped_like_any_other_image(tmp_path):
    whole = encoded(noise(32, 32, 3), "AVIF")
    start = whole.index(b"mdat") + 4
    damaged = whole[:start] + bytes(len(whole) - start)
    with pytest.raises(RuntimeError):
        Image.open(io.BytesIO(damaged)).load()
    for name, content in (("a.avif", whole), ("b.avif", damaged)):
        (tmp_path / name).write_bytes(content)
    data = read_data(tmp_path, labelled=False)
    assert (len(data), data.skipped) == (1, {"damaged or oversized image": 1})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF"])
def test_a_corrupted_image_opens_or_gets_a_message(format, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IMAGE_PIXELS", 10_000)
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "maker"
    original, rng, refused = encoded(noise(8, 8, 3), format, exif=exif), random.Random(0), 0
    for _ in range(150):
        data = bytearray(original)
        data[rng.randrange(min(len(data), 160))] = rng.randrange(256)
        try:
            assert len(to_pixels(open_image(bytes(data)))) in (1, 3)
        except InputError:
            refused += 1
    assert refused


def test_a_huge_image_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_IMAGE_PIXELS", 99)
    with pytest.raises(InputError, match="more than 99 pixels"):
        open_image(encoded(noise(10, 10)))


def test_preparing_scales_the_short_side_and_cuts_the_centre():
    image = Image.fromarray(noise(40, 60, 3))
    data = Dataset.from_images([image])
    cropped = image.resize((30, 20), Image.Resampling.BICUBIC).crop((7, 2, 23, 18))
    squashed = image.convert("L").resize((16, 8), Image.Resampling.BILINEAR)
    pixels = data.pixels(ImageSpec(3, 16, 16, 0.8, "bicubic"))
    assert np.array_equal(pixels[0].transpose(1, 2, 0), cropped)
    assert np.array_equal(data.pixels(ImageSpec(1, 8, 16, None))[0, 0], squashed)


@pytest.mark.parametrize("wrapper", ["", "export/pets/"])
@pytest.mark.parametrize("pack", [zipped, unpacked])
def test_subfolders_are_classes(tmp_path, pack, wrapper):
    files = {wrapper + name: content for name, content in FILES.items()}
    data = read_data(pack(tmp_path / "pets.zip", files))
    assert data.rows[["row", "label", "text"]].to_numpy().tolist() == [
        [0, "cat", "cat/a.png"],
        [2, "cat", "cat/more/b.PNG"],
        [3, "dog", "dog/c.png"],
    ]
    assert data.skipped == {"not an image file": 1, "damaged or oversized image": 1, "no label": 1}
    assert np.array_equal(data.items[0], noise(20, 30, 3))
    assert data.native_spec() == ImageSpec(3, 16, 16)
    assert np.array_equal(data.pixels(ImageSpec(3, 18, 18))[1, 2], noise(18, 18))


def test_train_and_test_are_not_classes(tmp_path):
    names = ["train/a/1.png", "train/b/1.png", "test/a/1.png"]
    data = read_data(unpacked(tmp_path, dict.fromkeys(names, FILES["cat/a.png"])))
    assert (data.classes, data.skipped) == (("a", "b"), {"outside the train folder": 1})


def test_loose_images_serve_only_for_predicting(tmp_path):
    unpacked(tmp_path, {"a.png": FILES["cat/a.png"]})
    for source in (tmp_path, tmp_path / "a.png"):
        assert read_data(source, labelled=False).rows["text"].tolist() == ["a.png"]
    with pytest.raises(InputError, match="subfolder"):
        read_data(tmp_path)


def test_files_are_read_only_when_asked_for(tmp_path):
    data = read_data(unpacked(tmp_path, FILES))
    (tmp_path / "cat/a.png").unlink()
    assert data.items[2].size == (17, 40)
    with pytest.raises(InputError, match=r"cat/a\.png"):
        data.pixels(ImageSpec(3, 8, 8))


def test_one_picture_has_one_key_in_every_form():
    grey = noise(3, 6, 5)
    rgb = np.repeat(grey[..., None], 3, axis=3)
    arrays = [grey, rgb, rgb.transpose(0, 3, 1, 2), grey / 255, grey.astype(float), rgb.astype(int)]
    keys = Dataset.from_images([open_image(encoded(image)) for image in grey]).rows["key"]
    assert keys.is_unique and keys.dtype == np.uint64
    for array in arrays:
        assert Dataset.from_arrays(array).rows["key"].equals(keys)
    assert Dataset.from_arrays(grey.reshape(3, 5, 6)).rows["key"][0] != keys[0]


def test_subsets_and_joins_keep_images_with_their_rows():
    pixels, spec = noise(9, 3, 6, 6), ImageSpec(3, 6, 6)
    data = Dataset.from_arrays(pixels, list("aaabbbccc"))
    assert data.pixels(spec) is data.pixels(spec)
    joined = concat(data.subset([7, 1]), data.subset(data.rows["label"] == "b")).subset([4, 0, 1])
    assert joined.rows["row"].tolist() == [5, 7, 1]
    assert np.array_equal(joined.pixels(spec), pixels[[5, 7, 1]])
    assert data.subset([]).pixels(spec).shape == (0, 3, 6, 6)
    with pytest.raises(InputError, match="one kind"):
        concat(data, Dataset.from_texts(["a"]))


@pytest.mark.parametrize("in_memory", [0, 2**20])
def test_npz_keeps_its_class_order_and_large_ones_go_to_disk(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(image_sets, "IN_MEMORY_BYTES", in_memory)
    images = noise(3, 5, 5, 3)
    np.savez_compressed(tmp_path / "a.npz", images=images, labels=[1, 0, 1], class_names=["z", "a"])
    data = read_data(tmp_path / "a.npz")
    assert list(data.counts().items()) == [("z", 1), ("a", 2)]
    pixels = data.pixels(data.native_spec())
    assert np.array_equal(pixels, images.transpose(0, 3, 1, 2))
    assert isinstance(pixels, np.memmap) == (in_memory == 0)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": noise(2, 4, 4)}, "no array named 'images'.*pictures"),
        ({"images": noise(2, 4, 4)}, "no array named 'labels'"),
        ({"x": noise(2, 4, 4), "y": [0, 1, 1]}, "2 inputs and 3 labels"),
        ({"x": noise(2, 4, 4), "y": [1, 2], "class_names": ["a", "b"]}, "label '2' does not fit"),
        ({"x": noise(2, 4, 4) / 50 - 2, "y": [0, 1]}, "before any normalisation"),
        ({"x": noise(2, 5, 5, 5), "y": [0, 1]}, "neither vectors"),
        ({"x": [[1, 2], [np.nan, 0]], "y": [0, 1]}, "NaN"),
        ({"x": noise(2, 4, 4), "y": np.array([{}, {}])}, "Python objects"),
    ],
)
def test_a_bad_npz_names_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_data(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["../out.png", "a/../../out.png", "/a/out.png", "..\\out.png"])
def test_a_zip_cannot_lead_out_of_its_folder(tmp_path, name):
    path = zipped(tmp_path / "a.zip", FILES | {name: FILES["cat/a.png"]})
    with pytest.raises(InputError, match="leads out of its folder"):
        read_data(path)


@pytest.mark.parametrize("name", ["a.zip", "a.npz", "a.xlsx"])
def test_an_archive_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10**5)
    with pytest.raises(InputError, match="unpacks to"):
        read_data(zipped(tmp_path / name, {"a/zeros.png": bytes(10**6)}))


def test_a_member_that_understates_its_size_is_not_unpacked(tmp_path):
    path = zipped(tmp_path / "a.zip", {"t.csv": b"text,label\n" + b"a,x\nb,y\n" * 10**5})
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 100)
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_data(path)


def test_other_zips(tmp_path):
    table = {"t.csv": b"text,label\na,x\nb,y\n"}
    assert read_data(zipped(tmp_path / "a.zip", table)).classes == ("x", "y")
    with pytest.raises(InputError, match="Deflate"):
        read_data(zipped(tmp_path / "a.zip", table, zipfile.ZIP_LZMA))
    with pytest.raises(InputError, match="no images"):
        read_data(zipped(tmp_path / "a.zip", {"inner.zip": b""}))
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    with pytest.raises(InputError, match="incomplete"):
        read_data(tmp_path / "a.zip")
