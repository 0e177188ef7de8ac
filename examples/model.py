"""A small open chat model on the CPU. Needs the `examples` extra."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

Chat = list[dict[str, str]]


class Model:
    name = "HuggingFaceTB/SmolLM2-360M-Instruct"

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(self.name)
        # Half precision is several times slower on processors that lack instructions for it.
        self.network = AutoModelForCausalLM.from_pretrained(self.name, dtype=torch.float32)

    def reply(self, chat: Chat, opening: str, seed: int) -> tuple[str, float, int]:
        """A sampled reply that goes on from `opening`, its probability, and the tokens read and written."""
        prompt = self._encode(chat, opening)
        torch.manual_seed(seed)
        made = self.network.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=True,
            temperature=0.7,
            max_new_tokens=8,
            stop_strings=[".", "\n"],
            tokenizer=self.tokenizer,
            return_dict_in_generate=True,
            output_scores=True,
        )
        tokens = made.sequences[0]
        steps = self.network.compute_transition_scores(made.sequences, made.scores, normalize_logits=True)
        text = self.tokenizer.decode(tokens[prompt.shape[1] :], skip_special_tokens=True)
        return str(text), float(steps.sum().exp()), len(tokens)

    def chance_of_yes(self, chat: Chat) -> float:
        """How likely the reply is to begin with Yes rather than No."""
        prompt = self._encode(chat, "")
        with torch.inference_mode():
            logits = self.network(prompt, logits_to_keep=1).logits[0, -1].float()
        yes, no = self.tokenizer.convert_tokens_to_ids(["Yes", "No"])
        return float(torch.sigmoid(logits[yes] - logits[no]))

    def _encode(self, chat: Chat, opening: str) -> torch.Tensor:
        text = self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        return self.tokenizer(text + opening, return_tensors="pt").input_ids
