"""Models and sets whose right answers are known."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper

from occray.data.alignment import TEMPLATE
from occray.data.files import open_tree
from occray.data.landmark_files import read_landmarks
from occray.evaluation.views import Faces
from tests.helpers import SHARED


def pixel_model(file, size=32, batch="N", pool=4, subtract=None, description=None):
    """An ONNX model whose embedding is a small picture of the face. It tells drawn people apart a little."""
    nodes, constants, source = [], [], "faces"
    if subtract:  # as InsightFace's models from MXNet begin
        constants = [helper.make_tensor("mean", TensorProto.FLOAT, [], [subtract])]
        nodes, source = [helper.make_node("Sub", ["faces", "mean"], ["centred"])], "centred"
    nodes += [
        helper.make_node("AveragePool", [source], ["small"], kernel_shape=[pool] * 2, strides=[pool] * 2),
        helper.make_node("Flatten", ["small"], ["embeddings"]),
    ]
    faces = helper.make_tensor_value_info("faces", TensorProto.FLOAT, [batch, 3, size, size])
    embeddings = helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, [batch, None])
    graph = helper.make_graph(nodes, "pixels", [faces], [embeddings], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    if description:
        helper.set_model_props(model, {"occray": json.dumps(description)})
    onnx.save(model, file)
    return file


def nameless_faces(people):
    """For protocols that are given their embeddings: a face's key is its number."""
    return Faces([f"face {n}" for n in range(len(people))], range(len(people)), None, np.asarray(people))


def looking_up(embeddings):
    return lambda views: embeddings[[views.faces.keys[face] for face in views.face]].astype(np.float32)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def write_ijb(folder, people, landmarks):
    """Lists for the images loose_crop/<n>.jpg. A person's first face is a gallery template, and the rest a probe's."""
    people = np.unique(people, return_inverse=True)[1]
    enrolled = np.isin(np.arange(len(people)), np.unique(people, return_index=True)[1])
    template = 10 * people + ~enrolled
    galleries, probes = np.unique(template[enrolled]), np.unique(template[~enrolled])
    header = ["TEMPLATE_ID,SUBJECT_ID,FILENAME"]
    lists = {
        "face_tid_mid.txt": [f"{n}.jpg {each} {n // 2}" for n, each in enumerate(template)],
        "name_5pts_score.txt": [
            f"{n}.jpg {' '.join(map(str, np.ravel(points)))} {1 - n % 5 / 10}" for n, points in enumerate(landmarks)
        ],
        "template_pair_label.txt": [f"{a} {b} {a // 10 == b // 10:d}" for a in galleries for b in probes],
        "1N_gallery_G1.csv": header + [f"{each},{each // 10},img/1.jpg" for each in galleries[::2]],
        "1N_gallery_G2.csv": header + [f"{each},{each // 10},img/1.jpg" for each in galleries[1::2]],
        "1N_probe_mixed.csv": header + [f"{each},{each // 10},img/1.jpg" for each in probes.repeat(2)],
    }
    (folder / "meta").mkdir(parents=True)
    for name, lines in lists.items():
        (folder / f"meta/ijbc_{name}").write_text("\n".join(lines) + "\n")


def write_lfw_as_ijb(folder):
    """The gallery is LFW's raw photos with their landmarks, and the probes are the same people's other crops."""
    raw, aligned = (open_tree(SHARED / "data" / name) for name in ("unaligned/lfw-250.zip", "lfw/lfw-112.zip"))
    photos = {name.rpartition("/")[2]: raw.read(name) for name in raw.listing()}
    landmarks = [*read_landmarks(SHARED / "data/unaligned/lfw_landmark.txt").of([f"{n[:-9]}/{n}" for n in photos])]
    people = {name[:-9] for name in photos}
    for _, person, name in (path.split("/") for path in aligned.listing()):
        if person in people and name not in photos:
            photos[name] = aligned.read(f"lfw/{person}/{name}")
            landmarks.append(TEMPLATE)
    write_ijb(folder, [name[:-9] for name in photos], landmarks)
    (folder / "loose_crop").mkdir()
    for number, photo in enumerate(photos.values()):
        (folder / f"loose_crop/{number}.jpg").write_bytes(photo)
