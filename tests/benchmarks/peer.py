"""Hugging Face Trainer, used as its documentation shows. Run as a process: peer.py JOB_JSON."""

import json
import sys
import time

import pandas as pd
from transformers import (
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    DataCollatorWithPadding,
    Trainer,
    TrainingArguments,
)


def main(job):
    source = {"pretrained_model_name_or_path": job["model"], "revision": job["revision"]}
    tokenizer = AutoTokenizer.from_pretrained(**source)
    train = pd.read_csv(job["train"], dtype=str, keep_default_na=False)
    if target := job["target"]:
        labels = {label: i for i, label in enumerate(sorted(set(train[target])))}
        model = AutoModelForSequenceClassification.from_pretrained(**source, num_labels=len(labels))
        collator = DataCollatorWithPadding(tokenizer)
    else:
        model = AutoModelForMaskedLM.from_pretrained(**source)
        collator = DataCollatorForLanguageModeling(tokenizer)

    def dataset(table):
        fields = [table[name].tolist() for name in job["columns"]]
        encoded = tokenizer(*fields, truncation=True, max_length=job["max_length"])
        if target:
            encoded["labels"] = [labels[label] for label in table[target]]
        return [{key: values[row] for key, values in encoded.items()} for row in range(len(table))]

    trainer = Trainer(
        model=model,
        args=TrainingArguments(
            output_dir="trainer",
            per_device_train_batch_size=job["batch_size"],
            num_train_epochs=job["epochs"],
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **job["arguments"],
        ),
        train_dataset=dataset(train),
        data_collator=collator,
    )
    started = time.perf_counter()
    trainer.train()
    result = {"rows_per_second": len(train) * job["epochs"] / (time.perf_counter() - started)}

    if job.get("test"):
        # Sorted, so that scoring pads as little as it can.
        rows = dataset(pd.read_csv(job["test"], dtype=str, keep_default_na=False))
        trainer.args.train_sampling_strategy = "random"
        output = trainer.predict(sorted(rows, key=lambda row: len(row["input_ids"])))
        chosen = output.predictions.argmax(axis=1)
        result["accuracy"] = float((chosen == output.label_ids).mean())
        pd.DataFrame({"actual": output.label_ids, "predicted": chosen}).to_csv("trainer.csv")
    print(json.dumps(result))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
