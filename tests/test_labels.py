import openpyxl
import pandas as pd
import pytest

from histotopo import InputError, open_dataset
from tests.samples import run_json, save
from tests.test_datasets import column, touch

CLEAN = "file,label,patient,site\n001.png,tumour,007,Köln\nb.png,normal,NA,Oslo\nc.png,tumour,007,Oslo\n"


@pytest.fixture
def read(tmp_path):
    root = touch(tmp_path / "set", ["x/001.png", "x/b.png", "y/c.png"])

    def opened(text, encoding="utf-8", **options):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return open_dataset(root, labels=tmp_path / "labels.csv", **options)

    return opened


def assert_clean(dataset):
    found = [column(dataset, name) for name in ("label", "patient", "table:site")]
    assert found == [["tumour", "normal", "tumour"], ["007", "NA", "007"], ["Köln", "Oslo", "Oslo"]]
    assert not dataset.matching.problems


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", " ,  "),
        "Our cohort, 2026\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("file,label,patient", "File Name,Diagnosis,Patient_ID").replace("b.png", "B.PNG"),
        CLEAN.replace(".png", ""),
        CLEAN.replace("c.png", "C:\\scans\\y\\c.png").replace("b.png", "./x/b.png"),
        CLEAN + "c.png,Tumour,007,Oslo\nc.png,tumour,007,Oslo\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert_clean(read(CLEAN, encoding))


def test_a_workbook_with_a_cover_sheet(read, tmp_path):
    rows = [["Cohort", "", "", ""], [""] * 4, *(line.split(",") for line in CLEAN.split())]
    with pd.ExcelWriter(tmp_path / "labels.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="Notes", header=False, index=False)
        pd.DataFrame(rows).to_excel(book, sheet_name="Labels", header=False, index=False)
    assert_clean(open_dataset(tmp_path / "set", labels=tmp_path / "labels.xlsx"))


def test_a_cell_merged_down_holds_for_each_row(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["file", "label", "PatientNr"], [1, "a", "p"], ["b", "a"], ["c", "z", "q"]):
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(tmp_path / "labels.xlsx")
    assert column(open_dataset(tmp_path / "set", labels=tmp_path / "labels.xlsx"), "patient") == [
        "p",
        "p",
        "q",
    ]
    (tmp_path / "labels.xlsx").write_text("not a workbook")
    with pytest.raises(InputError, match="as a workbook"):
        open_dataset(tmp_path / "set", labels=tmp_path / "labels.xlsx")


def test_a_spreadsheets_leftovers_are_not_classes(read):
    assert column(read("file,label\n001,#N/A\nb,1\nc,1.0\n"), "label") in (["", "1", "1"], ["", "1.0", "1.0"])


def test_a_number_is_not_a_padded_name_where_the_table_keeps_zeros(read):
    assert read("file,label\n001,a\n1,z\n").matching.rows_without_file == ["row 3: 1"]


def test_the_label_table_is_never_overwritten(tmp_path):
    save(tmp_path / "set" / "b.png")
    (table := tmp_path / "labels.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(SystemExit, match="it is the label table"):
        run_json(
            "extract", tmp_path / "set", "--labels", table, "--out", tmp_path / "set" / ".." / table.name
        )
    assert table.read_text("utf-8") == CLEAN


def test_what_does_not_match_is_listed(read):
    dataset = read("file,label\nb.png,a\nb.png,z\nc.png,a\nlost.png,a\nelsewhere/001.png,a\n")
    assert column(dataset, "label") == ["", "", "a"]
    assert list(dataset.matching.problems.values()) == [
        ["row 5: lost.png", "row 6: elsewhere/001.png"],
        ["x/001.png"],
        ["x/b.png: the rows differ in label"],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label,class\nb.png,a,z\n", "could be label or class"),
        ("b.png,a\nc.png,z\n", "needs a header row"),
        ("file,colour\nb.png,a\n", "called label"),
        ("file,label\nb.png,a,z\n", "Row 2 .* more cells"),
        ('file,label\nb.png,"a\nc.png,z\n', "Row 2 .* never closed"),
        ("file,label\nlost.png,a\n", "names none of the files"),
        ("file,label\n", "no rows"),
        ("", "empty"),
    ],
)
def test_unclear_tables_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_name_that_two_files_have_is_refused(read, tmp_path):
    touch(tmp_path / "set", ["y/b.png"])
    with pytest.raises(InputError, match=r"could be x/b\.png or y/b\.png"):
        read(CLEAN)


def test_columns_can_be_named_and_others_filter(read):
    assert read(CLEAN, columns="label=site,patient=").counts("label") == {"Köln": 1, "Oslo": 2}
    assert len(read(CLEAN).select(where=["site=Oslo"])) == 2


def test_parts_of_file_names(tmp_path):
    for name in ("007_tumour_1.png", "008_normal_1.png", "odd.png"):
        save(tmp_path / "set" / name)
    info = run_json("info", tmp_path / "set", "--pattern", "{patient}_{class}_*")
    assert (info["classes"], info["patients"], info["unlabelled"]) == ({"normal": 1, "tumour": 1}, 2, 1)


def test_ubc_oceans_table_labels_its_thumbnails(real, tmp_path):
    root = touch(tmp_path / "train_thumbnails", ["4_thumbnail.png", "66_thumbnail.png"])
    assert column(open_dataset(root, labels=real / "data/ubc_ocean/train.csv"), "label") == ["HGSC", "LGSC"]


@pytest.mark.parametrize("label", ["≥50%", "µ", "Ki-67 – high", "癌", "é"])
def test_valid_utf_8_is_utf_8(read, label):
    assert read(f"file,label\nb,{label}\nc,low\n").table["label"][1] == label


@pytest.mark.parametrize("nothing", ["NA", "N/A", "nan", "NaN", "n/a", "NULL"])
def test_a_missing_label_is_no_class(read, nothing):
    assert read(f"file,label\n001,{nothing}\nb,+\nc,-\n").counts("label") == {"+": 1, "-": 1}


@pytest.mark.parametrize(
    "ids",
    [
        ("03", "3", "3.0"),
        ("P-03", "p3", "P 003"),
        ("TCGA-AA-1234-01Z-00-DX1", "TCGA-AA-1234", "tcga.aa.1234.11A"),
    ],
)
def test_one_person_has_one_id(read, ids):
    assert (
        read("file,label,patient\n001,a,{}\nb,a,{}\nc,z,{}\n".format(*ids)).patients_in_words == "1 patient"
    )


def test_a_slide_that_stands_in_for_its_patient_is_called_a_slide(read, tmp_path):
    assert (
        read("file,label,slide\n001,a,s1\nb,a,s2\nc,z,s2\n").patients_in_words == "2 slides, patients unknown"
    )
    root = touch(tmp_path / "tcga", ["a/TCGA-AA-0001-01Z-00-DX1_1.png", "b/TCGA-AA-0001-01Z-00-DX2_1.png"])
    assert column(open_dataset(root), "patient") == ["TCGA-AA-0001"] * 2


def test_an_ambiguous_patient_column_can_be_answered_with_none(read):
    text = "file,label,patient,subject\nb,a,1,2\nc,z,3,4\n"
    with pytest.raises(InputError, match="patient or subject"):
        read(text)
    assert read(text, columns="patient=none").patients_in_words == "patients unknown"


@pytest.mark.parametrize("nothing", ["NA", "n/a", "Unknown", "[Not Available]", "'--"])
def test_other_columns_have_one_spelling_and_no_word_for_nothing(read, tmp_path, nothing):
    (clinical := tmp_path / "clinical.csv").write_text(
        f"patient,HER2\n1,pos\n2,POS\n3,{nothing}\nN/A,a\nN/A,b"
    )
    rows = f"file,label,patient,ER\n001,a,1,Pos\nb,a,2,pos\nc,z,3,{nothing}\n"
    dataset = read(rows, clinical=clinical)
    for name in ("ER", "HER2"):
        assert (dataset.column(name).nunique(), dataset.column(name).count()) == (1, 2)
        assert len(dataset.select(where=f"{name}!=neg")) == 2


@pytest.mark.parametrize(("nothing", "patients"), [("N/A", 1), ("unknown", 1), ("-", 1), ("NA", 2)])
def test_a_missing_id_is_no_patient_but_initials_are(read, nothing, patients):
    dataset = read(f"file,label,patient\n001,a,AB\nb,a,{nothing}\nc,z,{nothing}\n")
    assert dataset.table["patient"].nunique() == patients


def test_na_is_no_patient_where_it_far_outnumbers_them(tmp_path):
    root = touch(tmp_path / "set", [f"{number}.png" for number in range(5)])
    (table := tmp_path / "t.csv").write_text("file,label,patient\n0,a,1\n1,a,2\n2,a,NA\n3,b,NA\n4,b,NA")
    assert open_dataset(root, labels=table).counts("patient") == {"1": 1, "2": 1}


def test_what_stands_in_brackets_tells_columns_apart(read):
    rows = "file,Grade (local),Grade (central)\n001,1,3\nb,1,3\nc,2,3\n"
    assert read(rows, columns="label=grade (central)").classes == ["3"]
    for name, cause in (("grade", "could be"), ("Grade (2022)", "has no column")):
        with pytest.raises(InputError, match=cause):
            read(rows, columns=f"label={name}")


def test_a_number_that_became_a_float_names_its_file(read):
    assert read("file,label\n1.0,a\nb,z\n").counts("label") == {"a": 1, "z": 1}
