// Runs a Go library built for wasip1, with no access to files, variables or the
// network. Node's own WASI would do, but it prints a warning at every synthesis.
import { randomFillSync } from "node:crypto";
import { readFileSync } from "node:fs";

interface Exports {
  readonly memory: { readonly buffer: ArrayBuffer };
  readonly _initialize: () => void;
  readonly check: () => void;
}

// TypeScript declares WebAssembly only with the DOM, which jsii does not allow.
declare const WebAssembly: {
  Module: (new (bytes: Uint8Array) => object) & { imports(module: object): { name: string }[] };
  Instance: new (module: object, imports: object) => { exports: Exports };
};

const SUCCESS = 0;
const BAD_FILE_DESCRIPTOR = 8;

/** A loaded library, which takes its request on standard input and answers on standard output. */
export class WasiLibrary {
  private readonly exports: Exports;
  private input = Buffer.alloc(0);
  private output: Buffer[] = [];

  constructor(path: string) {
    const module = new WebAssembly.Module(readFileSync(path));
    // Go's runtime takes this refusal to mean that there are no files, and needs nothing from the other calls.
    const refused = Object.fromEntries(WebAssembly.Module.imports(module).map(({ name }) => [name, () => BAD_FILE_DESCRIPTOR]));
    this.exports = new WebAssembly.Instance(module, { wasi_snapshot_preview1: { ...refused, ...this.systemCalls() } }).exports;
    this.exports._initialize();
  }

  public check(request: string): string {
    this.input = Buffer.from(request);
    this.output = [];
    try {
      this.exports.check();
    } catch (cause) {
      throw new Error(`policylatch could not check the props: ${this.written()}`, { cause });
    }
    return this.written();
  }

  private written(): string {
    return Buffer.concat(this.output).toString();
  }

  /** A new view each time, because the buffer is replaced when the memory grows. */
  private get memory(): Buffer {
    return Buffer.from(this.exports.memory.buffer);
  }

  private systemCalls(): object {
    const emptyList = (countAt: number, sizeAt: number) => {
      this.memory.writeUInt32LE(0, countAt);
      this.memory.writeUInt32LE(0, sizeAt);
      return SUCCESS;
    };
    // Go reads and writes one buffer at a time.
    const transfer = (move: (buffer: Buffer) => number) => (_file: number, vectorAt: number, _count: number, movedAt: number) => {
      const start = this.memory.readUInt32LE(vectorAt);
      const length = this.memory.readUInt32LE(vectorAt + 4);
      this.memory.writeUInt32LE(move(this.memory.subarray(start, start + length)), movedAt);
      return SUCCESS;
    };
    return {
      args_sizes_get: emptyList,
      environ_sizes_get: emptyList,
      sched_yield: () => SUCCESS,
      clock_time_get: (_clock: number, _precision: bigint, timeAt: number) => {
        this.memory.writeBigUInt64LE(process.hrtime.bigint(), timeAt);
        return SUCCESS;
      },
      // Nothing is ever pending, and the runtime looks at the clock again if it meant to sleep.
      poll_oneoff: (_subscriptionsAt: number, _eventsAt: number, _count: number, readyAt: number) => {
        this.memory.writeUInt32LE(0, readyAt);
        return SUCCESS;
      },
      random_get: (start: number, length: number) => {
        randomFillSync(this.memory, start, length);
        return SUCCESS;
      },
      fd_read: transfer((buffer) => {
        const moved = this.input.copy(buffer);
        this.input = this.input.subarray(moved);
        return moved;
      }),
      fd_write: transfer((buffer) => {
        this.output.push(Buffer.from(buffer));
        return buffer.length;
      }),
      proc_exit: (code: number) => {
        throw new Error(`exit code ${code}`);
      },
    };
  }
}
