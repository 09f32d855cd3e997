// ---- One rank's program, and the decoder of its binary form. ----
//
// These types mirror those of backends/lower/src/push/program.rs, which says what each field means. encoding.rs beside
// it describes the bytes.

namespace kanga {

struct Chunks {
    uint32_t first, end;
};

struct Wait {
    uint32_t peer, step;
};

// Operands and targets are encoded alike, so one type serves for both.
struct Location {
    enum Kind : uint32_t { callers_buffer, local_slot, peer_slot, staging_buffer } kind;
    // This is the block, the slot or the staging buffer.
    uint32_t index;
    // Only a slot that a peer writes has these.
    uint32_t peer, cell;
};

struct Fold {
    uint32_t step;
    Chunks chunks;
    std::vector<Wait> waits;
    std::vector<Location> operands;
    std::vector<uint32_t> partial_operands;
    bool is_partial_sum;
    std::vector<Location> targets;
    std::vector<uint32_t> signals;
};

struct Send {
    uint32_t receiver, buffer;
    Chunks chunks;
    bool is_partial_sum;
    uint32_t receivers_buffer;
};

struct Receive {
    uint32_t sender, buffer;
    Chunks chunks;
    bool is_partial_sum;
};

struct Stage {
    std::vector<Fold> folds;
    std::vector<Send> sends;
    std::vector<Receive> receives;
};

struct Program {
    std::vector<uint32_t> peers;
    std::vector<Stage> stages;
};

// This checks the form of the bytes. It trusts the program that they hold, which lowering made from a proved schedule.
class ProgramDecoder {
  public:
    static constexpr uint8_t VERSION = 2;

    static Program decode(std::string_view bytes) {
        ProgramDecoder decoder(bytes);
        const uint8_t version = decoder.next_byte();
        if (version != VERSION) throw_error("a program has version ", version, ", and this runtime reads ", VERSION);
        Program program;
        decoder.read_all(program.peers, program.stages);
        if (!decoder.rest.empty()) throw_error("a program has bytes after its end");
        return program;
    }

  private:
    std::string_view rest;

    explicit ProgramDecoder(std::string_view bytes) : rest(bytes) {}

    uint8_t next_byte() {
        if (rest.empty()) throw_error("a program is cut short");
        const uint8_t byte = uint8_t(rest.front());
        rest.remove_prefix(1);
        return byte;
    }

    // A number is in LEB128.
    void read(uint32_t &number) {
        number = 0;
        for (int shift = 0;; shift += 7) {
            const uint8_t byte = next_byte();
            if (shift == 28 && byte > 0x0f) throw_error("a program has a number of more than 32 bits");
            number |= uint32_t(byte & 0x7f) << shift;
            if (byte < 0x80) return;
        }
    }

    // The list grows item by item, so that a wrong length cannot ask for much memory.
    template <class Item> void read(std::vector<Item> &items) {
        uint32_t length;
        read(length);
        while (items.size() < length) read(items.emplace_back());
    }

    template <class... Fields> void read_all(Fields &...fields) { (read(fields), ...); }

    void read(Chunks &chunks) { read_all(chunks.first, chunks.end); }
    void read(Wait &wait) { read_all(wait.peer, wait.step); }
    void read(bool &flag) { flag = next_byte() != 0; }
    void read(Fold &fold) {
        read_all(fold.step, fold.chunks, fold.waits, fold.operands, fold.partial_operands, fold.is_partial_sum,
                 fold.targets, fold.signals);
    }
    void read(Send &to) { read_all(to.receiver, to.buffer, to.chunks, to.is_partial_sum, to.receivers_buffer); }
    void read(Receive &from) { read_all(from.sender, from.buffer, from.chunks, from.is_partial_sum); }
    void read(Stage &stage) { read_all(stage.folds, stage.sends, stage.receives); }

    void read(Location &location) {
        const uint8_t kind = next_byte();
        if (kind > Location::staging_buffer) throw_error("a program has an unknown kind of operand or target");
        location.kind = Location::Kind(kind);
        if (location.kind == Location::peer_slot) {
            read_all(location.peer, location.index, location.cell);
        } else {
            read(location.index);
        }
    }
};

}  // namespace kanga
