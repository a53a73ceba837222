/*
 * Shared memory with a store buffer per thread, as on x86. A relaxed or release store waits in the
 * buffer for any length of time; a sequentially consistent store, and every read-modify-write,
 * empties the buffer first. The includer defines THREADS and WORDS, and each thread has `me`.
 */
byte memory[WORDS];
chan buffer[THREADS] = [3] of { byte, byte };
byte buffered[THREADS * WORDS];
byte newest[THREADS * WORDS];

#define OWN(address) (me * WORDS + (address))
#define LOAD(address) (buffered[OWN(address)] -> newest[OWN(address)] : memory[address])

inline store(address, value)
{
	d_step {
		nfull(buffer[me]);
		buffer[me]!address, value;
		newest[OWN(address)] = value;
		buffered[OWN(address)]++
	}
}

/* Do `effect` to memory, in one step, behind a full barrier. */
#define LOCKED(effect) atomic { empty(buffer[me]); effect }

proctype drain(byte me)
{
	byte address, value;
end:	do
	:: d_step {
		buffer[me]?address, value;
		memory[address] = value;
		buffered[OWN(address)]--;
		newest[OWN(address)] = (buffered[OWN(address)] -> newest[OWN(address)] : 0);
		address = 0;
		value = 0
	}
	od
}
