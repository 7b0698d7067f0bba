"""A Turnback client with no SDK: a WebSocket, JSON Patch and docs/protocol.md.

    apt install python3-websockets python3-jsonpatch
    TURNBACK_URL=http://127.0.0.1:4747 TURNBACK_TOKEN=$(turnback token ada) /usr/bin/python3 examples/client.py

One device archives a session. The other, offline at the time, catches up and undoes it.
"""

import asyncio
import json
import os
import uuid

import jsonpatch
import websockets


class Refused(Exception):
    pass


class Device:
    """A copy of the user's home space, kept by patches alone. It knows nothing of any action."""

    def __init__(self, name):
        self.name = name
        self.state = None
        self.cursor = None

    async def connect(self):
        url = os.environ["TURNBACK_URL"].rstrip("/").replace("http", "ws", 1)
        self.socket = await websockets.connect(f"{url}/v1/sync", max_size=None)
        await self.send("hello", token=os.environ["TURNBACK_TOKEN"], device=self.name)
        self.stream = (await self.until("welcome"))["home"]
        resume = {"after": self.cursor} if self.cursor else {}
        await self.send("subscribe", stream=self.stream, **resume)
        await self.until("snapshot", "events")

    async def run(self, type, **args):
        """Runs a command. Sending the same id again, as after a lost answer, would be safe."""
        await self.send("command", stream=self.stream, id=str(uuid.uuid4()), type=type, args=args)
        return await self.until("result")

    async def reach(self, seq):
        while self.cursor["seq"] < seq:
            await self.until("snapshot", "events")

    async def send(self, event, **data):
        await self.socket.send(json.dumps({"event": event, "data": data}))

    async def until(self, *wanted):
        """Applies frames as they come, and returns the first that has one of these names."""
        while True:
            frame = json.loads(await self.socket.recv())
            name, data = frame["event"], frame["data"]
            if name == "error":
                raise Refused(f"{data['code']}: {data['detail']}")
            if name == "snapshot":
                self.state = data["state"]
                self.cursor = {"seq": data["seq"], "hash": data["hash"]}
            if name in ("events", "result"):
                for event in data["events"]:
                    if event["seq"] > self.cursor["seq"]:
                        jsonpatch.apply_patch(self.state, event["writes"], in_place=True)
                        self.cursor = {"seq": event["seq"], "hash": event["hash"]}
            if name in wanted:
                return data


async def main():
    laptop, phone = Device("laptop"), Device("phone")
    await laptop.connect()
    id = str(uuid.uuid4())
    await laptop.run("session.create", id=id, title="Fix login")

    def show(device):
        print(f"{device.name}: archived is {device.state['sessions'][id]['archived']}")

    await phone.connect()
    await phone.socket.close()
    await laptop.run("session.archive", ids=[id])
    await phone.connect()
    show(phone)

    result = await phone.run("history.undo")
    print(f"phone: undid {result['events'][0]['label']}")
    await laptop.reach(result["seq"])
    show(laptop)
    await asyncio.gather(laptop.socket.close(), phone.socket.close())


asyncio.run(main())
