"""Answers a question about distances: python3 agent.py "How far is 26.2 miles in kilometres?" """

import json
import os
import sys
import urllib.request

BASE_URL = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
MAX_STEPS = 6
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "to_kilometres",
            "description": "Convert miles to kilometres.",
            "parameters": {"type": "object", "properties": {"miles": {"type": "number"}}, "required": ["miles"]},
        },
    }
]


def to_kilometres(miles: float) -> str:
    return f"{miles * 1.609344:.1f}"


def complete(messages: list) -> dict:
    request = urllib.request.Request(
        f"{BASE_URL}/chat/completions",
        data=json.dumps({"model": "gpt-4.1-mini", "messages": messages, "tools": TOOLS}).encode(),
        headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)["choices"][0]["message"]


def answer(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    for _ in range(MAX_STEPS):
        message = complete(messages)
        messages.append(message)
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            result = to_kilometres(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise RuntimeError(f"No answer after {MAX_STEPS} steps.")


if __name__ == "__main__":
    print(answer(sys.argv[1]))
