"""A small ACP agent for tests. Its one argument is a JSON object that says what it does."""

import json
import subprocess
import sys

script = json.loads(sys.argv[1])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(what, session="s", **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": what, **fields}}
    send(method="session/update", params=params)


def say(text, session="s"):
    update("agent_message_chunk", session, content={"type": "text", "text": text})


def use_tool(kind, command):
    update("tool_call", toolCallId=command, title=command, kind=kind)
    kinds = ("reject_once", "allow_always", "allow_once")
    options = [{"optionId": f"id-{x}", "kind": x, "name": x} for x in kinds]
    params = {"sessionId": "s", "toolCall": {"toolCallId": command}, "options": options}
    send(id="ask", method="session/request_permission", params=params)
    if json.loads(input())["result"]["outcome"].get("optionId") == "id-allow_once":
        subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def turn(prompt):
    for step, *args in script.get("steps", []):
        if step == "say":
            say(*args)
        elif step == "echo":
            say(f"{model} got {len(prompt)} characters")
        elif step == "tool":
            use_tool(*args)
        elif step == "cost":
            update("usage_update", used=10, size=99, cost={"amount": args[0], "currency": args[1]})
        elif step == "exit":
            sys.exit(args[0])
        elif step == "wait":
            assert json.loads(input())["method"] == "session/cancel"
            update("usage_update", used=10, size=99, cost={"amount": 0.5, "currency": "USD"})
            return {"result": {"stopReason": "cancelled"}}
    return script.get("answer", {"result": {"stopReason": "end_turn"}})


print("A banner that is no JSON", flush=True)
model, logged_in = "usual", "logins" not in script
for line in sys.stdin:
    request = json.loads(line)
    params, answer = request.get("params"), {"result": {}}
    match request.get("method"):
        case "initialize":
            ways = [{"id": name, "name": name} for name in script.get("logins", [])]
            answer = {"result": {"protocolVersion": 1, "authMethods": ways}}
        case "authenticate":
            logged_in = params["methodId"] == "api-key"
        case "session/new" if not logged_in:
            answer = {"error": {"code": -32000, "message": "Who are you?"}}
        case "session/new":
            say("Welcome. ")
            answer = {"result": {"sessionId": "s", **script.get("session", {})}}
        case "session/set_model" | "session/set_config_option":
            model = params.get("modelId") or params["value"]
        case "session/prompt":
            answer = turn(params["prompt"][0]["text"])
        case _:
            continue
    send(id=request["id"], **answer)
