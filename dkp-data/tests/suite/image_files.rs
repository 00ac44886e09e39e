//! Reading, whitening and augmenting images.

use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use dkp_test_support::{assert_error, gzipped, idx, normal, picture, write};
use image::ImageFormat::{Jpeg, Png};

pub fn pixels(images: &Images) -> Array2<f64> {
    let mut x = Array2::zeros((images.rows(), images.schema().inputs().len()));
    images.inputs(&Vec::from_iter(0..images.rows()), x.view_mut());
    x
}

#[test]
fn idx_files_are_read_plain_or_gzipped() {
    let folder = tempfile::tempdir().unwrap();
    let (images, labels) = (idx(&[2, 2, 3], 0..12), write(&folder, "labels", gzipped(&idx(&[2], [10, 9]))));
    for bytes in [images.clone(), gzipped(&images)] {
        let path = write(&folder, "images", bytes);
        let found = Images::open(&path, Some(&labels)).unwrap();
        assert!(Images::are_at(&path) && found.schema().layout() == Layout::Image { height: 2, width: 3 });
        assert_eq!(
            (pixels(&found), found.targets()),
            (Array2::from_shape_fn((2, 6), |(i, j)| (6 * i + j) as f64), array![[1.0], [0.0]].view())
        );
    }
    let colour = Images::open(write(&folder, "colour", idx(&[1, 1, 2, 3], 0..6)), None).unwrap();
    assert_eq!(pixels(&colour), array![[0.0, 3.0, 1.0, 4.0, 2.0, 5.0]]);
    assert_error(Images::open(write(&folder, "cut", &images[..23]), None), &["cut", "item 2 of 2"]);
    assert_error(
        Images::open(write(&folder, "three", idx(&[3, 2, 2], 0..12)), Some(&labels)),
        &["3 images but 2 labels"],
    );
    assert_error(Images::open(&labels, None), &["holds labels"]);
}

#[test]
fn cifar_batches_are_read_with_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let record = |label: u8| Vec::from_iter([label].into_iter().chain((0..3072).map(|at| (at / 1024) as u8 + label)));
    write(&folder, "data_batch_1.bin", [record(9), record(1)].concat());
    write(&folder, "data_batch_2.bin", record(1));
    write(&folder, "batches.meta.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n");
    let train = Images::open(folder.path(), None).unwrap();
    assert_eq!(
        (train.schema().classes().unwrap().concat(), pixels(&train).slice(s![.., 2048]).to_vec()),
        ("bj".into(), vec![11.0, 3.0, 3.0])
    );
    let test = |bytes: &[u8]| Images::open(write(&folder, "test_batch.bin", bytes), None)?.like(train.schema());
    assert_eq!(test(&record(9)).unwrap().targets(), array![[1.0]]);
    assert_error(test(&record(2)), &["class `c`"]);
    assert_error(test(&record(10)), &["image 1", "label 10"]);
    assert_error(test(&[record(9), vec![1; 50]].concat()), &["test_batch.bin", "image 2"]);
}

#[test]
fn class_folders_are_read_and_a_bad_image_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let png = picture(4, Png, |y, x| [y as u8, x as u8, 200]);
    write(&folder, "oak/1.PNG", &png);
    write(&folder, "ash/2.jpg", picture(4, Jpeg, |_, _| [90; 3]));
    write(&folder, "ash/._2.jpg", "hidden");
    write(&folder, "ash/notes.txt", "text");
    let images = Images::open(folder.path(), None).unwrap();
    assert_eq!((images.files().len(), images.schema().classes().unwrap().concat()), (2, "ashoak".into()));
    assert_eq!(pixels(&images).slice(s![1, 9..;16]).to_vec(), [2.0, 1.0, 200.0]);
    assert!(pixels(&images).row(0).iter().all(|value| (value - 90.0).abs() <= 1.0));

    let grey = Images::open(folder.path().join("ash"), None).unwrap();
    assert_eq!((pixels(&grey).ncols(), pixels(&grey.clone().like(images.schema()).unwrap()).ncols()), (16, 48));
    assert_error(images.like(grey.schema()), &["3 channel(s)"]);
    for (name, bytes, words) in [
        ("oak/3.png", &png[..50], "cannot be decoded"),
        ("oak/3.png", &picture(5, Png, |_, _| [0; 3]), "it is 5×5"),
        ("oak/3.gif", &png, "only PNG and JPEG"),
        ("3.png", &png, "no class folder"),
    ] {
        let path = write(&folder, name, bytes);
        assert_error(Images::open(folder.path(), None), &[path.file_name().unwrap().to_str().unwrap(), words]);
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn whitening_removes_the_correlation_between_neighbours() {
    let noise = normal(60, 33 * 33, 1);
    let blurred = Array4::from_shape_fn((60, 1, 32, 32), |(image, _, y, x)| {
        (128.0
            + 20.0 * noise[[image, y * 33 + x]]
            + 10.0 * (noise[[image, y * 33 + x + 1]] + noise[[image, y * 33 + x + 33]])) as u8
    });
    let moments = |images: Images| {
        let mut x = pixels(&images);
        images.schema().transform().unwrap().apply(x.view_mut());
        [x.mean(), (&x * &x).mean(), (&x.slice(s![.., 1..]) * &x.slice(s![.., ..-1])).mean()].map(Option::unwrap)
    };
    let images = Images::new(blurred, [""; 0]).unwrap();
    let ([_, _, before], [mean, square, after]) = (moments(images.clone()), moments(images.whitened()));
    assert!(
        before > 0.3 && after.abs() < 0.08 && mean.abs() < 0.02 && (square - 1.0).abs() < 0.03,
        "{before} {after} {mean} {square}"
    );
}

#[test]
fn augmentation_gives_every_crop_and_flip_and_none_without_noise() {
    let images =
        Images::new(Array4::from_shape_fn((1, 1, 1, 4), |(.., x)| x as u8), ["a"]).unwrap().cropped(1).flipped();
    let schema = images.schema().clone().with_transform(None);
    let seen = |noise| {
        let mut x = Array2::zeros((1, 4));
        images.batch(&[0], &schema, noise, x.view_mut());
        x.iter().map(f64::to_string).collect::<String>()
    };
    let all: std::collections::BTreeSet<String> = (0..100).map(Some).map(seen).collect();
    assert_eq!((Vec::from_iter(all).join(" "), seen(None)), ("0012 0123 1233 2100 3210 3321".into(), "0123".into()));
}

#[test]
fn images_on_disk_are_the_images_in_memory() {
    // These are more than a storage holds back from its file.
    let (folder, count) = (tempfile::tempdir().unwrap(), 750);
    let mut bytes = idx(&[count, 64, 64, 3], 0..0);
    bytes.extend((0..count as usize * 64 * 64 * 3).map(|at| (at % 251) as u8));
    let path = write(&folder, "images", bytes);
    let [on_disk, in_memory] = [Images::open_on_disk(&path, None), Images::open(&path, None)].map(|images| {
        let (images, mut batch) = (images.unwrap().cropped(2).flipped(), Array2::zeros((3, 64 * 64 * 3)));
        images.batch(&[749, 0, 400], images.schema(), Some(1), batch.view_mut());
        images.check_reads().unwrap();
        batch
    });
    assert_eq!(on_disk, in_memory);
}
