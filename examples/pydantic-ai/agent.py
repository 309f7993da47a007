"""Answers a question about oven temperatures: python3 agent.py "What is 350 Fahrenheit in Celsius?" """

import os
import sys

from pydantic_ai import Agent

agent = Agent(os.environ.get("OVEN_MODEL", "openai-chat:gpt-4.1-mini"), instructions="You help with baking.")


@agent.tool_plain
def to_celsius(fahrenheit: float) -> int:
    """Convert a temperature from Fahrenheit to Celsius."""
    return round((fahrenheit - 32) * 5 / 9)


if __name__ == "__main__":
    print(agent.run_sync(sys.argv[1]).output)
